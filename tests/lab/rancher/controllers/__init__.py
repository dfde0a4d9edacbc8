"""The imitated controllers. Each looks at all its objects, and writes only what differs."""
