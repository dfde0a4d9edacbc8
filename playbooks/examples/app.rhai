//! Deploys a small web application, with a user and a unit of its own and a generated password.
//! It is BusyBox's web server, for a Debian or Ubuntu host on a network that you trust.

let address = param("host", (), "Where to log in, as user@address");
let port = param("port", 8080, "The port to listen on", #{ min: 1024, max: 65535, remember: true });

let host = ssh::host(address, #{ sudo: true });
let login = #{ user: "admin", password: password("share") };
let url = `http://${host.address}:${port}/`;

host.packages(["busybox"]);
host.user("share", #{ system: true });
host.dir("/srv/share", #{ group: "share", mode: "0750" });
host.file("/srv/share/index.html", #{ content: "<h1>It works</h1>\n" });

let config = host.file("/etc/share.conf", #{ content: `/:${login.user}:${login.password}` + "\n", group: "share", mode: "0640" });
let unit = host.unit("share.service", template("examples/share.service.j2", #{ port: port }));
host.service("share", #{ watch: [config, unit] });

wait_until("it answers", #{ timeout: "30s" }, || http::get(url, login).ok);
output("url", url);
