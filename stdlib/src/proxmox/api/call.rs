//! One request, in the only forms that the server's parsers take.

use std::fmt::{self, Display};

use hl_engine::{Error, Result};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use super::ApiUrl;
use crate::digest::digest;

pub struct Call {
    pub method: Method,
    path: String,
    /// A map. Nulls are left out, and an array repeats its key.
    params: Value,
    file: Option<(String, Vec<u8>)>,
}

impl Call {
    pub fn new(method: Method, path: &str, params: Value) -> Self {
        Self { method, path: path.to_owned(), params, file: None }
    }

    /// Sends a file to a storage's `upload`, as this type of content.
    pub fn upload(path: &str, content: &str, name: &str, bytes: Vec<u8>) -> Self {
        let params =
            serde_json::json!({ "content": content, "checksum-algorithm": "sha256", "checksum": digest(&bytes) });
        Self { file: Some((name.to_owned(), bytes)), ..Self::new(Method::POST, path, params) }
    }

    /// Fails if the parameters cannot be sent.
    pub fn check(&self) -> Result<()> {
        pairs(&self.params).map(drop)
    }

    pub(super) fn request(&self, client: &Client, base: &ApiUrl) -> Result<RequestBuilder> {
        let (url, pairs) = (format!("{base}/api2/json{}", self.path), pairs(&self.params)?);
        let request = |url: String| client.request(self.method.clone(), url);
        if let Some((name, bytes)) = &self.file {
            let (boundary, body) = multipart(&pairs, name, bytes);
            return Ok(request(url)
                .header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"))
                .body(body));
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        Ok(match self.method {
            Method::POST | Method::PUT => {
                request(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            _ if form.is_empty() => request(url),
            _ => request(format!("{url}{}{form}", if url.contains('?') { '&' } else { '?' })),
        })
    }
}

/// Without the parameters, which may hold a secret.
impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

fn pairs(params: &Value) -> Result<Vec<(&str, String)>> {
    let mut pairs = Vec::new();
    for (key, value) in params.as_object().into_iter().flatten() {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            if item.is_object() || item.is_array() {
                return Err(Error::usage(format!("the parameter `{key}` must be text, a number or a boolean"))
                    .hint("write several properties as Proxmox does: \"virtio,bridge=vmbr0\""));
            }
            pairs.extend((!item.is_null()).then(|| (key.as_str(), crate::proxmox::config::text(item))));
        }
    }
    Ok(pairs)
}

/// The server reads the parts by position, and the file must come last.
fn multipart(fields: &[(&str, String)], name: &str, bytes: &[u8]) -> (String, Vec<u8>) {
    // No file holds its own digest.
    let boundary = digest(bytes);
    let part = |field: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"");
    let fields: String = fields.iter().map(|(field, value)| format!("{}\r\n\r\n{value}\r\n", part(field))).collect();
    let file = format!("{}; filename=\"{name}\"\r\nContent-Type: application/octet-stream\r\n\r\n", part("filename"));
    let body = [fields.as_bytes(), file.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    (boundary, body)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn built(method: Method, path: &str, params: Value) -> Result<(String, Option<String>)> {
        crate::install_crypto();
        let client = crate::http::Trust::Any.client()?.build().unwrap();
        let request = Call::new(method, path, params).request(&client, &"pve".parse().unwrap())?.build().unwrap();
        let body = request.body().map(|body| String::from_utf8_lossy(body.as_bytes().unwrap()).into_owned());
        Ok((request.url().to_string(), body))
    }

    #[test]
    fn parameters_go_where_the_server_reads_them() {
        let params = || json!({ "tags": "a;b=c&d", "on": true, "unset": null, "command": ["ls", 1] });
        let form = "tags=a%3Bb%3Dc%26d&on=1&command=ls&command=1";
        let url = "https://pve:8006/api2/json/x";
        assert_eq!(built(Method::POST, "/x", params()).unwrap(), (url.to_owned(), Some(form.to_owned())));
        assert_eq!(built(Method::DELETE, "/x", params()).unwrap(), (format!("{url}?{form}"), None));
        assert_eq!(built(Method::GET, "/x?a=1", params()).unwrap(), (format!("{url}?a=1&{form}"), None));
        assert!(built(Method::PUT, "/x", json!({ "net0": { "bridge": "vmbr0" } })).is_err());
    }
}
