//! Writes a greeting. Say here what your playbook does: `--help` shows it.

// Set it with --var name=Ada.
let name = param("name", "world", "Whom to greet");

// For another machine: ssh::host("192.0.2.10", #{ user: "admin", sudo: true })
let host = localhost();

// `hl doc Host` lists all that a host can do.
let greeting = host.file("hello.txt", #{ content: `Hello, ${name}!` + "\n" });

output("file", greeting.path);
