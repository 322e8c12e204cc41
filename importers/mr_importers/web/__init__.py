"""Web servers, proxies and load balancers."""
