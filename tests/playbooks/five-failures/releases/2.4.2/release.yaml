product: acme
version: 2.4.2
from: 2.4.1
