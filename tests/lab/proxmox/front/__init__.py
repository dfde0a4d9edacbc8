"""The web server: TLS, HTTP, authentication and the checks on parameters."""
