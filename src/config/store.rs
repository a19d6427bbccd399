//! `[store]`.

use std::path::{Path, PathBuf};

use rustls::pki_types::ServerName;

use super::reader::Section;
use super::values::{self, from_text, one_of, span};
use super::{secrets, tls};
use crate::line::model::{SECOND, Span};
use crate::line::room::WhenDown;
use crate::line::store::redis::{Address, Tls};

const USUAL_DATA_FILE: &str = "ropeline.data";

#[derive(Clone)]
pub struct Redis {
    pub url: String,
    pub address: Address,
    pub prefix: String,
}

pub fn read(section: &Section<'_>) -> (Option<Redis>, WhenDown) {
    let prefix = section.get(
        "prefix",
        from_text(|text| match values::is_identifier(text, "-_.:") {
            true => Ok(text.to_owned()),
            false => Err("must be 1 to 64 letters, digits or the marks - _ . :".into()),
        }),
    );
    let open = WhenDown::Open { after: section.get("open_after", span(Span::ZERO)).unwrap_or(5 * SECOND) };
    let when_down = section.get(
        "when_down",
        one_of(&[("trickle", WhenDown::Trickle), ("hold", WhenDown::Hold), ("open", open)]),
    );
    let client = tls::client(section, tls::client_certificate(section));
    let name = section.get("tls_name", from_text(tls_name));
    let redis = section.secret_or_variable("url", "ROPELINE_REDIS_URL", |url| {
        let url = secrets::as_text(|url| Ok(url.to_owned()))(url)?;
        let address = Address::parse(&url, |hosts| Ok(Tls { client: client(hosts)?.into(), name }))?;
        Ok(Redis { url, address, prefix: prefix.unwrap_or("ropeline".into()) })
    });
    if redis.as_ref().is_some_and(|redis| !redis.address.uses_tls()) {
        for key in ["cert", "tls_name"].into_iter().filter(|key| section.has(key)) {
            section
                .mistake(key, "does nothing without TLS. Change redis to rediss at the start of `store.url`");
        }
    }
    (redis, when_down.unwrap_or_default())
}

fn tls_name(text: &str) -> Result<String, String> {
    ServerName::try_from(text).map(|_| text.to_owned()).map_err(|_| {
        "must be one name that Redis's certificate is for, with no port or *, such as \"redis.internal\""
            .into()
    })
}

/// An operator who has moved the secret's file has found a directory that can be written.
pub fn data_file(store: &Section<'_>, secret_file: &Path, is_needed: bool) -> Option<PathBuf> {
    let context = store.reader.context;
    let named = store.get("file", |value| match (value.as_bool(), value.as_str().map(str::trim)) {
        (Some(false), _) => Ok(None),
        (_, Some(name)) if !name.is_empty() => Ok(Some(context.directory.join(name))),
        _ => Err("must be a file's name, such as \"ropeline.data\", or false to write nothing".into()),
    });
    named.unwrap_or_else(|| is_needed.then(|| secret_file.with_file_name(USUAL_DATA_FILE)))
}
