"""What the launcher and the app agree on about who may connect."""

import ipaddress

PASSWORD_VARIABLE = "RIDEGRAPH_APP_PASSWORD"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
