"""What answers requests: views of the objects that the API servers hold."""
