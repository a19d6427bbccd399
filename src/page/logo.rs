//! The operator's logo: a picture that we serve, or the address of one.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::asset::Asset;

/// Without these, an address can stand as it is in an HTML attribute, in CSS's `url()` and in a script.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'\'').add(b'`').add(b'<').add(b'>').add(b'(').add(b')').add(b'\\');

/// Each kind of picture, by the bytes that it has at an offset.
const SIGNATURES: [(usize, &[u8], &str, &str); 7] = [
    (0, b"\x89PNG\r\n\x1a\n", "logo.png", "image/png"),
    (0, b"\xff\xd8\xff", "logo.jpg", "image/jpeg"),
    (0, b"GIF8", "logo.gif", "image/gif"),
    (8, b"WEBP", "logo.webp", "image/webp"),
    (4, b"ftypavi", "logo.avif", "image/avif"),
    (4, b"ftypmif1", "logo.avif", "image/avif"),
    (0, b"\0\0\x01\0", "logo.ico", "image/x-icon"),
];

pub enum Logo {
    File(Asset),
    Url(String),
}

impl Logo {
    pub fn at(url: &str) -> Self {
        Self::Url(utf8_percent_encode(url, UNSAFE).to_string())
    }

    /// The content decides the kind, since files are often named wrongly.
    pub fn from_file(content: Vec<u8>) -> Result<Self, String> {
        let is_signed =
            |at: usize, signature: &[u8]| content.get(at..).is_some_and(|rest| rest.starts_with(signature));
        let (name, content_type) = match SIGNATURES.iter().find(|(at, bytes, ..)| is_signed(*at, bytes)) {
            Some((.., name, content_type)) => (*name, *content_type),
            None => check_svg(&content).map(|()| ("logo.svg", "image/svg+xml"))?,
        };
        Ok(Self::File(Asset::new(name, content_type, vec![content.into()]).for_one_room()))
    }
}

fn check_svg(content: &[u8]) -> Result<(), &'static str> {
    // In UTF-16, every other byte of the markup is zero.
    let text = String::from_utf8_lossy(content).replace('\0', "");
    match text.split_once("<svg") {
        Some((before, _)) if !before.to_ascii_lowercase().contains("<html") => {}
        _ => return Err("is not a picture. Export the logo again as SVG, PNG, JPEG, WebP, AVIF or GIF"),
    }
    if !text.contains("http://www.w3.org/2000/svg") {
        return Err(
            "is an SVG that browsers do not show. Add xmlns=\"http://www.w3.org/2000/svg\" to its <svg>",
        );
    }
    Ok(())
}
