//! A PostgreSQL server.

/// Lets `clients` alone log in, as `postgres` with `secret`, and returns the server's URL.
fn serve(host, secret, clients) {
    host.packages(["postgresql"]);
    // In a plan, the package may be still to come.
    let version = host.query("ls -v /etc/postgresql | grep -m 1 . || echo VERSION").stdout;
    version.trim();
    let dir = `/etc/postgresql/${version}/main`;
    let unit = `postgresql@${version}-main`;

    let listen = host.file(`${dir}/conf.d/hl.conf`, #{ content: template("postgresql/listen.conf.j2") });
    let rules = template("postgresql/hba.conf.j2", #{ clients: clients });
    let allowed = host.block(`${dir}/pg_hba.conf`, "clients", rules);
    host.service(unit, #{ watch: listen });
    // A new client must not cost the others their connections.
    host.run(["systemctl", "reload", unit], #{ name: "reload PostgreSQL", watch: allowed });

    host.run("cd / && runuser -u postgres -- psql --quiet --set ON_ERROR_STOP=1", #{
        name: "password of postgres",
        stdin: template("postgresql/password.sql.j2", #{ password: secret }),
        env: #{ PGPASSWORD: secret },
        unless: "psql --host 127.0.0.1 --username postgres --no-password --command 'SELECT 1'",
    });
    `postgresql://postgres@${host.address}:5432/postgres`
}
