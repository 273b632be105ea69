"""The log of the admin port's HTTP server, which holds the host's own faults and no visitor's."""

import logging

from aiohttp import web
from aiohttp.http import HttpProcessingError

_THE_VISITORS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """The parser's errors quote the request, and the line that they quote may hold the admin token."""
    return not (record.exc_info and isinstance(record.exc_info[1], _THE_VISITORS))


server_log = logging.getLogger("fkshard.admin_port")
server_log.addFilter(_is_our_fault)
