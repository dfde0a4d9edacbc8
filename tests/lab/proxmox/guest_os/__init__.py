"""What runs inside a guest, and the cloud-init data that it boots from."""
