"""The frozen dataclasses, enums and errors that the packages share."""

VERSION = "0.2.0"
