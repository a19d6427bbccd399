//! The dashboard's files. They hold no figures, and so need no token.

use std::sync::LazyLock;

use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode, Uri};
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/admin/dashboard");

/// A report is shown in a frame, and brings its styles inside itself.
pub static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let report_style = STANDARD.encode(Sha256::digest(crate::admin::plot::STYLE));
    let policy = format!(
        "default-src 'self'; style-src 'self' 'sha256-{report_style}'; img-src data:; frame-ancestors 'none'; form-action 'none'"
    );
    policy.try_into().unwrap_or(HeaderValue::from_static("default-src 'none'"))
});

pub async fn serve(uri: Uri) -> Response {
    let name = if uri.path() == "/" { "index.html" } else { uri.path().trim_start_matches('/') };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    };
    match FILES.get_file(name) {
        Some(file) => ([(CONTENT_TYPE, kind)], file.contents()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
