//! What the demo's pages have in common.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;

pub fn not_found(headline: &str) -> Response {
    let text = "<h1>{{ headline }}</h1><p><a href=/>Go to the start</a></p>";
    (StatusCode::NOT_FOUND, page(text, minijinja::context! { headline })).into_response()
}

/// Renders one of the demo's pages, with its text escaped.
pub fn page(source: &str, variables: minijinja::Value) -> Html<String> {
    let whole = include_str!("layout.html").replace("<!-- page -->", source);
    Html(
        minijinja::Environment::new()
            .render_named_str("demo.html", &whole, variables)
            .unwrap_or_else(|error| error.to_string()),
    )
}
