"""Running studies as Argo workflows."""
