"""Web servers, proxies and load balancers."""

from mrcore import Importer


def formats() -> list[type[Importer]]:
    from mr_importers.web.apache import Apache, ApacheCombined, ApacheCommon, ApacheVhostCombined
    from mr_importers.web.aws_s3 import AwsS3
    from mr_importers.web.caddy import Caddy
    from mr_importers.web.envoy import Envoy
    from mr_importers.web.error_logs import ApacheError, NginxError
    from mr_importers.web.haproxy import HAProxy
    from mr_importers.web.load_balancers import AwsAlb, AwsElb
    from mr_importers.web.nginx import IngressNginx, Nginx
    from mr_importers.web.tomcat import Tomcat
    from mr_importers.web.traefik import Traefik
    from mr_importers.web.w3c import W3C

    return [
        *(Apache, ApacheCombined, ApacheCommon, ApacheVhostCombined, Nginx, Tomcat, W3C),
        *(Caddy, Envoy, HAProxy, IngressNginx, Traefik),
        *(AwsAlb, AwsElb, AwsS3),
        *(ApacheError, NginxError),
    ]
