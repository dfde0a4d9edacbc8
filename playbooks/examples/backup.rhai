//! Copies an archive of a server's folders to this machine, and posts how it went. Run it nightly, from cron.

let address = param("host", (), "Where to log in, as user@address");
let folders = param("folders", ["/etc"], "What to back up");
let to = param("to", "~/backups", "Where the archives go, on this machine");
let copies = param("copies", 14, "How many of this host's to keep", #{ min: 1 });
// Such as a topic at ntfy, whose name is all that protects it.
let notify = secret("notify_url");

let host = ssh::host(address, #{ sudo: true });
let archive = "/var/backups/hl/nightly.tar.gz";
let stamp = time::format(time::now(), "%Y%m%d-%H%M%S");

try {
    host.dir("/var/backups/hl", #{ mode: "0700" });
    host.run(["tar", "-czf", archive, "--exclude", "var/backups/hl", "--"] + folders, #{ name: "archive" });
    host.fetch(archive, `${to}/${host.address}/${stamp}.tar.gz`);
    host.run(["rm", archive]);

    // Only after a good copy, so that a run of failures never uses up the old ones.
    let here = localhost();
    let folder = here.dir(`${to}/${host.address}`, #{ keep: true }).path;
    here.run(`cd "$FOLDER" && ls -r [0-9]*-[0-9]*.tar.gz | tail -n +${copies + 1} | xargs rm -f`, #{
        name: "drop the oldest",
        env: #{ FOLDER: folder },
    });
} catch (error) {
    http::post(notify, #{ body: `The backup of ${host.name} failed: ${error}` });
    throw error;
}
http::post(notify, #{ body: `${host.name} is backed up` });
