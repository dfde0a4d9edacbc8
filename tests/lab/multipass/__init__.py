"""A stand-in for the command line of Multipass 1.16, whose instances are the lab's machines."""
