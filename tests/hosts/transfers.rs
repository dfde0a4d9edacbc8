//! Directories that are uploaded, and files that are fetched or downloaded.

use std::fs;
use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _, symlink};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::bench::{Bench, noise};

everywhere!(
    an_upload_sends_what_differs_and_goes_whole,
    an_upload_removes_only_what_it_made,
    an_upload_replaces_no_other_kind_of_thing,
    fetch_copies_what_differs_and_the_copy_stays,
    a_download_is_installed_only_with_its_checksum,
);

const UPLOAD: &str = r#"host.upload("../source", "to/site", #{ purge: param("purge", false, "Purge") });"#;

/// A file on the side of `hl`, beside the playbook's folder.
fn here(bench: &Bench, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = bench.site.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn an_upload_sends_what_differs_and_goes_whole(bench: &Bench) {
    let (odd, large) = (format!("-a 'b' \\é/{}", "long".repeat(50)), noise(9 << 20));
    here(bench, &format!("source/{odd}"), b"\0\xff");
    here(bench, "source/sub/large", &large);
    here(bench, "source/.hidden", "");
    fs::set_permissions(here(bench, "source/run", "one"), fs::Permissions::from_mode(0o770)).unwrap();
    fs::create_dir(bench.site.path("source/empty")).unwrap();
    symlink("sub", bench.site.path("source/link")).unwrap();
    bench.play(UPLOAD).converges(1);
    assert_eq!(fs::read(bench.path(format!("to/site/{odd}"))).unwrap(), b"\0\xff");
    assert!(fs::read(bench.path("to/site/link/large")).unwrap() == large);
    assert_eq!((bench.mode("to/site/run"), bench.has("to/site/empty")), (0o750, true));

    let inode = || bench.path("to/site/sub/large").metadata().unwrap().ino();
    let before = inode();
    bench.write("to/site/run", "edited");
    bench.chmod("to/site/sub/large", 0o600);
    bench.remove("to/site/.hidden");
    bench.hl("plan").ok().says("replace run").says("add .hidden").says("set the attributes of sub/large");
    bench.converges(1);
    assert_eq!((bench.read("to/site/run").as_str(), inode()), ("one", before));
    bench.destroy();
    assert!(bench.names().is_empty());
}

fn an_upload_removes_only_what_it_made(bench: &Bench) {
    for name in ["found", "ours", "old/a", "shared/a", "moved/a"] {
        here(bench, &format!("source/{name}"), "new");
    }
    bench.write("to/site/found", "old");
    bench.write("elsewhere/a", "theirs");
    bench.play(UPLOAD).converges(1);
    bench.write("to/site/shared/theirs", "");
    for name in ["old", "shared"] {
        fs::remove_dir_all(bench.site.path(format!("source/{name}"))).unwrap();
    }
    bench.hl("run --json").changed(0);
    bench.hl("run --json --var purge=true").changed(1);
    bench.hl("run --json --var purge=true").changed(0);
    assert_eq!(
        ["old", "shared/a", "shared/theirs"].map(|name| bench.has(&format!("to/site/{name}"))),
        [false, false, true]
    );

    fs::remove_dir_all(bench.path("to/site/moved")).unwrap();
    bench.link("to/site/moved", "../../elsewhere");
    bench.destroy();
    assert_eq!([bench.read("to/site/found"), bench.read("elsewhere/a")], ["new", "theirs"]);
    assert!(!bench.has("to/site/ours"));
}

fn an_upload_replaces_no_other_kind_of_thing(bench: &Bench) {
    bench.play(UPLOAD).run().code(2).says("cannot read");
    here(bench, "source/a", "");
    here(bench, "source/b", "");
    bench.write("to/site/b/theirs", "");
    bench.run().code(1).says("to/site/b is a directory, unlike its source");
    assert!(!bench.has("to/site/a"));
}

fn fetch_copies_what_differs_and_the_copy_stays(bench: &Bench) {
    let large = noise(8 << 20);
    bench.write("d/sub/a b\\c", &large);
    bench.write("d/private", "one");
    bench.chmod("d/private", 0o600);
    bench.play(r#"host.fetch("d", "../copies/d"); host.fetch("d/private", "../copies/single");"#);
    let actions = |verb: &str| bench.hl(&format!("{verb} --json")).changed(0).summary()["actions"].clone();
    assert_eq!(actions("plan"), 2);
    assert!(!bench.site.has("copies"));
    assert_eq!([actions("run"), actions("run")], [2, 0]);
    assert!(fs::read(bench.site.path("copies/d/sub/a b\\c")).unwrap() == large);
    assert_eq!(bench.site.path("copies/single").metadata().unwrap().mode() & 0o777, 0o600);
    bench.write("d/private", "two");
    assert_eq!(actions("run"), 2);
    bench.destroy();
    assert_eq!([bench.site.read("copies/d/private"), bench.site.read("copies/single")], ["two", "two"]);

    bench.play(r#"host.fetch("later", "../copies/later");"#).hl("plan").ok();
    bench.run().code(1).says("there is no file or directory");
}

/// Serves "content" at `/file` alone. Gives its URL, and the count of requests.
fn serve() -> (String, Arc<AtomicUsize>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            count.fetch_add(1, Ordering::SeqCst);
            let status = if head[0].starts_with("GET /file") { "200 OK" } else { "404 Not Found" };
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 7\r\nConnection: close\r\n\r\ncontent").unwrap();
        }
    });
    (url, requests)
}

fn a_download_is_installed_only_with_its_checksum(bench: &Bench) {
    if crate::support::program("curl").is_none() {
        return;
    }
    let (url, requests) = serve();
    let play = |path: &str, content: &str| {
        bench.play(&format!(
            r#"host.download("{url}/{path}", "bin/f", #{{ sha256: sha256("{content}"), mode: "0755" }});"#
        ))
    };
    play("file?a=[1]", "content").converges(1);
    assert_eq!(
        (bench.read("bin/f").as_str(), bench.mode("bin/f"), requests.load(Ordering::SeqCst)),
        ("content", 0o755, 1)
    );
    bench.write("bin/f", "edited");
    play("file", "other").run().code(1).says("what arrived has the SHA-256 ed7002b439e9ac84");
    play("missing", "content").run().code(1).says("cannot download").says("404");
    assert_eq!(bench.read("bin/f"), "edited");
    play("file", "content").converges(1);
    bench.destroy();
    assert!(bench.names().is_empty());
}
