//! A web server on loopback that answers as a test tells it to, and keeps what it was sent.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct WebServer {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    /// `answer` gets a request's text and how many came before it. An empty answer hangs up.
    pub fn start(answer: impl Fn(&str, usize) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for (count, mut stream) in listener.incoming().flatten().enumerate() {
                let request = read(&stream);
                requests.lock().unwrap().push(request.clone());
                let _ = stream.write_all(answer(&request, count).as_bytes());
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// `head` is the status, with any headers on lines of their own.
pub fn reply(head: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        head.replace('\n', "\r\n"),
        body.len()
    )
}

fn read(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut text = head.join("\n") + "\n\n";
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut text);
    text
}
