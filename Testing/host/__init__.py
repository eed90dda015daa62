"""Runs the Slicer modules without the desktop application: real MRML and views, imitated Qt bindings."""

from host import application

application.start()  # now, so that whatever uses the host can import qt and the scene code
