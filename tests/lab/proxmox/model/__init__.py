"""The cluster and all that it holds. Nothing here knows of HTTP."""
