//! A multipart form, if it is written as browsers and HTTP libraries write it.
//!
//! Servers disagree on all else: bare line feeds, repeated headers, quotes, escapes and transfer encodings.
//! Each could show the shop a field that we do not see. So the parts are written out again, and must
//! come to the very body that was sent.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http::HeaderMap;
use http::header::CONTENT_TYPE;

/// Django and Express stop at this many fields, and PHP soon after.
const MAX_PARTS: usize = 1000;

pub fn boundary(headers: &HeaderMap) -> Option<String> {
    multer::parse_boundary(headers.get(CONTENT_TYPE)?.to_str().ok()?).ok()
}

/// Each part's name and data.
pub fn parts(headers: &HeaderMap, body: &[u8]) -> Option<Vec<(String, Bytes)>> {
    let boundary = boundary(headers)?;
    // PHP takes the first `boundary` anywhere in the header, and ends it at a comma.
    let content_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.to_ascii_lowercase();
    let parameters = content_type.replacen(&boundary.to_ascii_lowercase(), "", 1);
    let is_plain = boundary.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+=".contains(&byte));
    if !is_plain || parameters.matches("boundary").count() != 1 {
        return None;
    }
    // The whole body is there, so nothing waits.
    read_parts(&boundary, body).now_or_never()?
}

async fn read_parts(boundary: &str, body: &[u8]) -> Option<Vec<(String, Bytes)>> {
    let whole = stream::iter([Ok::<_, Infallible>(Bytes::copy_from_slice(body))]);
    let (mut form, delimiter) = (multer::Multipart::new(whole, boundary), format!("--{boundary}"));
    let (mut parts, mut rewritten) = (Vec::new(), Vec::with_capacity(body.len()));
    while let Some(part) = form.next_field().await.ok()? {
        let name = part.name().filter(|_| parts.len() < MAX_PARTS && has_plain_headers(&part))?.to_owned();
        rewritten.extend([delimiter.as_bytes(), b"\r\n"].concat());
        for (header, value) in part.headers() {
            rewritten.extend([header.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
        let data = part.bytes().await.ok()?;
        rewritten.extend([b"\r\n", &data[..], b"\r\n"].concat());
        parts.push((name, data));
    }
    rewritten.extend([delimiter.as_bytes(), b"--"].concat());
    let hides_no_part = memchr::memmem::find_iter(body, &delimiter).count() == parts.len() + 1;
    (hides_no_part && body.trim_ascii_end().eq_ignore_ascii_case(&rewritten)).then_some(parts)
}

fn has_plain_headers(part: &multer::Field<'_>) -> bool {
    let (name, file_name) = (part.name().unwrap_or_default(), part.file_name());
    let file = file_name.map(|file_name| format!("; filename=\"{file_name}\"")).unwrap_or_default();
    let has_odd_file = file_name.is_some_and(|file_name| file_name.contains(['"', '\\', '=']));
    let hides_no_name = !has_odd_file && !name.contains(['"', '\'', '\\', ';', '=']);
    // .NET leaves the quotes out.
    let bare = name.split([' ', '\t', ',']).next().unwrap_or_default();
    let spellings = [format!("form-data; name=\"{name}\"{file}"), format!("form-data; name={bare}")];
    hides_no_name
        && part.headers().iter().all(|(header, value)| match header.as_str() {
            "content-disposition" => spellings.iter().any(|spelling| spelling.as_bytes() == value.as_bytes()),
            "content-type" => value.to_str().is_ok_and(is_plain_text_type),
            other => other == "content-length",
        })
}

/// It names neither parts of its own, nor a charset in which ASCII is written otherwise.
fn is_plain_text_type(content_type: &str) -> bool {
    let content_type = content_type.to_ascii_lowercase();
    !content_type.contains("multipart") && has_usual_charset(&content_type)
}

/// `content_type` is in lower case.
pub fn has_usual_charset(content_type: &str) -> bool {
    content_type.split("charset").skip(1).all(|rest| {
        let charset = rest.trim_start_matches(['=', '"']).split(['"', ';', ' ']).next().unwrap_or_default();
        ["utf-8", "utf8", "us-ascii", "iso-8859-1", "windows-1252"].contains(&charset)
    })
}
