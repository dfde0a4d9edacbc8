//! Serves a folder over HTTP on loopback. The same files are under `/private`, for the user `reader` alone.

#![allow(dead_code, reason = "each test binary uses its own part of this")]
#![allow(clippy::unwrap_used, reason = "a failed set-up fails the test")]

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

pub const PASSWORD: &str = "open-sesame-7";
/// Its bcrypt hash.
pub const PASSWORD_HASH: &str = "$2b$04$brbGm7XKz0dlBPLaD1u1yOECVMwgvDKj86Sbp2c9D8rmzHE6wYibO";
const LOGIN: &str = "Authorization: Basic cmVhZGVyOm9wZW4tc2VzYW1lLTc=";

pub struct ChartRepository {
    pub url: String,
}

impl ChartRepository {
    pub fn serve(dir: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| answer(&stream, &dir)));
        Self { url }
    }
}

fn answer(mut stream: &TcpStream, dir: &Path) {
    let head: Vec<String> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let path = Path::new(head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default());
    let (status, body) = match std::fs::read(dir.join(path.file_name().unwrap_or_default())) {
        _ if path.starts_with("/private") && !head.iter().any(|line| line == LOGIN) => ("401 Unauthorized", Vec::new()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ = stream.write_all(&[head.into_bytes(), body].concat());
}
