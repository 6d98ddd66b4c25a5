"""Users, tokens, roles and permissions, and the audit log of what each caller did."""
