"""A stand-in for the API of a Proxmox VE cluster. See docs/lab-proxmox.md."""
