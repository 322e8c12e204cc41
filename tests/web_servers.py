"""Real web servers and proxies, started on loopback to see what they log."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import pytest

APACHE_MODULES = Path("/usr/lib/apache2/modules")
TOMCAT_HOME = Path("/usr/share/tomcat10")
# Where .ci/run puts conda-forge's programs.
CONDA_BIN = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "mrtoolkit/servers/bin")
# The servers run in this zone, so that a timestamp taken for UTC is seen to be wrong.
ZONE, POSIX_ZONE = "-03:30", "DEMO+03:30"
DELAY = 0.05
BODY = b"0123456789"


class Site(NamedTuple):
    """A server's directory and port, a backend that answers, and one that refuses."""

    root: Path
    port: int
    backend: str
    dead: str


def request(target="/", **headers):
    headers = {"Host": "www.example.com", "Connection": "close", **headers}
    lines = [f"GET {target} HTTP/1.1", *(f"{k.replace('_', '-')}: {v}" for k, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode("utf-8", "surrogateescape")


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:{CONDA_BIN}")
    return found or pytest.skip(f"{name} is not installed")


def apache(site, settings):
    (site.root / "conf").write_text(
        f"""
        LoadModule mpm_event_module {APACHE_MODULES}/mod_mpm_event.so
        LoadModule authz_core_module {APACHE_MODULES}/mod_authz_core.so
        ServerName www.example.com
        Listen 127.0.0.1:{site.port}
        DefaultRuntimeDir {site.root}
        DocumentRoot {site.root}
        PidFile pid
        ErrorLog error.log
        {settings}
        """
    )
    return [program("apache2"), "-d", site.root, "-f", "conf", "-DFOREGROUND"]


def nginx(site, settings):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (site.root / "conf").write_text(
        f"""
        daemon off;
        master_process off;
        pid pid;
        error_log error.log info;
        events {{}}
        http {{
            {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            upstream retried {{ server {site.dead} max_fails=0; server {site.backend} backup; }}
            server {{
                listen 127.0.0.1:{site.port};
                server_name www.example.com;
                set $proxy_upstream_name shop-web-80;
                set $proxy_alternative_upstream_name "";
                set $req_id $request_id;
                location / {{ proxy_pass http://retried; }}
                location /dead {{ proxy_pass http://{site.dead}; }}
            }}
            {settings}
        }}
        """
    )
    return [program("nginx"), "-p", site.root, "-c", "conf", "-e", "error.log"]


def haproxy(site, settings):
    (site.root / "conf").write_text(
        f"""
        global
            log stdout format rfc3164 local0
            maxconn 50
        defaults
            mode http
            log global
            retries 1
            timeout connect 200ms
            timeout client 5s
            timeout server 5s
        frontend front
            bind 127.0.0.1:{site.port}
            {settings}
            use_backend dead if {{ path_beg /dead }}
            default_backend shop
        backend shop
            server web1 {site.backend}
        backend dead
            server web2 {site.dead}
        """.rstrip(" ")
    )
    return [program("haproxy"), "-db", "-f", "conf"]


def caddy(site, settings):
    (site.root / "Caddyfile").write_text(
        f"""{{
            admin off
            auto_https off
        }}
        :{site.port} {{
            bind 127.0.0.1
            log {{
                output file access.log
                {settings}
            }}
            reverse_proxy /dead* {site.dead}
            reverse_proxy {site.backend}
        }}
        """
    )
    return [program("caddy"), "run"]


def traefik(site, settings):
    (site.root / "routes.toml").write_text(
        f"""
        [http.routers]
        shop = {{ rule = "PathPrefix(`/`)", service = "shop" }}
        dead = {{ rule = "PathPrefix(`/dead`)", service = "dead" }}
        [http.services]
        shop.loadBalancer.servers = [{{ url = "http://{site.backend}" }}]
        dead.loadBalancer.servers = [{{ url = "http://{site.dead}" }}]
        """
    )
    return [
        program("traefik"),
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
        f"--entrypoints.web.address=127.0.0.1:{site.port}",
        "--providers.file.filename=routes.toml",
        "--accesslog.filepath=access.log",
        "--accesslog.fields.headers.defaultmode=keep",
        *settings.split(),
    ]


def tomcat(site, pattern):
    if not TOMCAT_HOME.exists():
        pytest.skip("tomcat10-common is not installed")
    (site.root / "conf").mkdir()
    (site.root / "conf/server.xml").write_text(
        f"""<Server port="-1"><Service name="Catalina">
        <Connector address="127.0.0.1" port="{site.port}" bindOnInit="false"/>
        <Engine name="Catalina" defaultHost="localhost"><Host name="localhost">
        {valve(pattern)}
        </Host></Engine></Service></Server>"""
    )
    return [
        program("java"),
        *("-XX:TieredStopAtLevel=1", f"-Duser.timezone=GMT{ZONE}", "-Duser.language=en"),
        *("-cp", f"{TOMCAT_HOME}/bin/bootstrap.jar:{TOMCAT_HOME}/bin/tomcat-juli.jar"),
        *(f"-Dcatalina.home={TOMCAT_HOME}", f"-Dcatalina.base={site.root}"),
        "org.apache.catalina.startup.Bootstrap",
    ]


def valve(pattern):
    return f"""<Valve className="org.apache.catalina.valves.AccessLogValve" directory="."
        prefix="access.log" rotatable="false" buffered="false"
        pattern="{escape(pattern, {'"': "&quot;"})}" />"""


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(DELAY if self.path.startswith("/docs") else 0)
        self.send_response(200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@contextmanager
def _site(root):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Backend) as backend, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        threading.Thread(target=backend.serve_forever, args=[0.01]).start()
        try:
            yield Site(
                root, port, *(f"127.0.0.1:{s.getsockname()[1]}" for s in (backend.socket, dead))
            )
        finally:
            backend.shutdown()


def _send(site, message):
    address = ("127.0.0.1", site.port)
    with socket.create_connection(address, 30) as client, suppress(ConnectionError):
        client.sendall(message)
        return client.makefile("rb").read()
    return b""


def _is_ready(site, server):
    with suppress(ConnectionError):
        # Traefik listens before it has read its routes.
        return _send(site, request("/ready")).endswith(BODY) or server is not traefik
    return False


def serve(server, settings, root, messages):
    """Send the messages, between requests for /ready and /done, and give the access log."""
    log = root / ("output" if server is haproxy else "access.log")

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert process.poll() is None, (root / "output").read_text()
            assert time.monotonic() < deadline, (root / "output").read_text()
            time.sleep(0.05)

    with _site(root) as site, open(root / "output", "wb") as output:
        # Apache signals its whole process group when it stops.
        process = subprocess.Popen(
            server(site, settings),
            cwd=root,
            env={"TZ": POSIX_ZONE, "HOME": str(root)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            wait_until(lambda: _is_ready(site, server))
            for message in [*messages, request("/done")]:
                _send(site, message)
            wait_until(lambda: b"/done" in log.read_bytes())
        finally:
            process.terminate()
            process.wait(30)
    return log
