//! `/openapi.json`.

use utoipa::OpenApi;
use utoipa::openapi::header::HeaderBuilder;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Object, RefOr, Required, Type};

use super::{api, invitations, orders, report, reported_sales, rooms, sales, visitors};

const TOKEN: &str = "Ropeline-Token";
const ROUTES_WITH_TOKEN: [&str; 6] = ["join", "status", "events", "leave", "claim", "verify"];

#[derive(OpenApi)]
#[openapi(paths(
    sales::sales,
    reported_sales::report,
    orders::unknown_orders,
    orders::cancel_order,
    report::report,
    visitors::find,
    visitors::admit,
    visitors::send_away,
    invitations::issue,
    invitations::revoke
))]
struct Description;

pub fn description() -> utoipa::openapi::OpenApi {
    let mut description = api::Description::openapi()
        .merge_from(rooms::Description::openapi())
        .merge_from(Description::openapi())
        .merge_from(crate::gate::routes::Description::openapi());
    description.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("admin_token", bearer);
    for route in ROUTES_WITH_TOKEN {
        if let Some(item) = description.paths.paths.get_mut(&format!("/_ropeline/{route}")) {
            item.get.iter_mut().chain(&mut item.post).for_each(add_token);
        }
    }
    description
}

/// A generated client keeps no cookies, and so needs the header to keep its place.
fn add_token(operation: &mut Operation) {
    let parameter = ParameterBuilder::new()
        .name(TOKEN)
        .parameter_in(ParameterIn::Header)
        .required(Required::False)
        .description(Some(
            "The newest that an answer has had. Without it, or the cookie, this is a new visitor",
        ))
        .schema(Some(Object::with_type(Type::String)));
    operation.parameters.get_or_insert_default().push(parameter.build().into());
    let header = HeaderBuilder::new()
        .schema(Some(Object::with_type(Type::String)))
        .description(Some("Present if the token is new or renewed. Send it from now on"))
        .build();
    for response in operation.responses.responses.values_mut() {
        if let RefOr::T(response) = response {
            response.headers.insert(TOKEN.into(), header.clone().into());
        }
    }
}
