//! An NFS server.

/// Shares `path` with `clients` alone, and returns `#{ server, path }`.
fn serve(host, path, clients) {
    host.packages(["nfs-kernel-server"]);
    // Pods write as any user.
    host.dir(path, #{ mode: "0777" });
    let exports = host.file("/etc/exports.d/hl.exports", #{
        content: template("exports.j2", #{ path: path, clients: clients }),
    });
    host.service("nfs-server", #{ watch: exports, reload: true });
    #{ server: host.address, path: path }
}
