"""A stand-in for Rancher and Harvester. See docs/lab-rancher.md."""
