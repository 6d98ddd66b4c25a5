"""The `pastview-client` command, which runs on an agent's machine. Its modules are not a public interface."""
