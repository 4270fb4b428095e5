"""A Neutron mechanism driver that binds every port at once, as there is no switch to set up."""

from typing import Any

from neutron.db.migration.models import head  # type: ignore[import-not-found]
from neutron_lib.plugins.ml2.api import MechanismDriver  # type: ignore[import-not-found]
from sqlalchemy.orm import configure_mappers  # type: ignore[import-not-found]


class Driver(MechanismDriver):  # type: ignore[misc]
    def initialize(self) -> None:
        # Until every model is loaded and linked, Neutron 21 answers a list of ports with a 500.
        head.get_metadata()
        configure_mappers()

    def bind_port(self, context: Any) -> None:
        context.set_binding(context.segments_to_bind[0]["id"], "ovs", {"port_filter": True}, status="ACTIVE")
