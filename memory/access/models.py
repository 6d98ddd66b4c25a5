"""The tables for users' roles, tokens and the audit log. They name a store by plain id, since they can outlive it."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models


class Grant(models.Model):
    """A console user's role in one store, or in all of them."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="grants")
    store_id = models.BigIntegerField(null=True)
    role = models.CharField(max_length=16)
    read_prefixes = ArrayField(models.TextField(), default=list, db_default=[])  # See `Folders`
    write_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    from_groups = models.BooleanField(default=False, db_default=False)  # If so, each single sign-on may change it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "store_id"], name="one_grant", nulls_distinct=False)]


class Identity(models.Model):
    """Who a user is at an OpenID provider. Such a user can log in only through that provider."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()
    tokens_expire_at = models.DateTimeField()  # The expiry of the user's personal tokens, which each login postpones

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]


class Token(models.Model):
    name = models.TextField()
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16)
    store_id = models.BigIntegerField(null=True)
    branch_id = models.BigIntegerField(null=True, db_column="line_id")  # If set, the token is restricted to this branch
    prefix = models.TextField(default="")  # This field and the next two are its `Folders`
    read_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    write_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    # Set for a personal token. That has its user's rights and no role of its own, and is named after its machine.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="tokens")


class LoginRequest(models.Model):
    """A machine's request for a personal token. It is deleted when the machine has been told the decision."""

    device_digest = models.CharField(max_length=64, unique=True)  # Of the long code that only the machine knows
    code_digest = models.CharField(max_length=64, unique=True)  # Of the short code that the person sees
    machine = models.TextField()
    address = models.TextField()
    expires_at = models.DateTimeField()
    decider = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    approved = models.BooleanField(default=False)


class SetupLink(models.Model):
    """A one-time link, printed by the server, with which the first owner creates an account."""

    digest = models.CharField(max_length=64, unique=True)


class FailedLogin(models.Model):
    account = models.CharField(max_length=64, db_index=True)  # A hash, since people mistype passwords into this field
    address = models.TextField(db_index=True)
    at = models.DateTimeField(auto_now_add=True)


class AuditEntry(models.Model):
    """One entry of an audit hash chain. A database trigger refuses updates and deletes."""

    chain = models.BigIntegerField()  # The store's id, or 0 for server events
    sequence = models.BigIntegerField()
    at = models.DateTimeField()
    action = models.CharField(max_length=32)
    actor = models.CharField(max_length=32)
    source = models.CharField(max_length=16)
    data_version = models.BigIntegerField(null=True)
    detail_digest = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["chain", "sequence"], name="one_audit_link")]


class AuditDetail(models.Model):
    """An audit entry's names, paths and messages. Erasing them, with their salt, leaves the hash chain valid."""

    entry = models.OneToOneField(AuditEntry, models.PROTECT, primary_key=True, related_name="detail")
    salt = models.CharField(max_length=32)
    facts = models.JSONField()
