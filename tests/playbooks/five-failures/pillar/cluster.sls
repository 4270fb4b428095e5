# It is moved by hand, once the upgrade has finished.
version: 2.4.1
