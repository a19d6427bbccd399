"""Fills an empty pretix with the event /acme/rock and a member of staff. Prints a token for the REST API."""
from datetime import timedelta

import django

django.setup()

from django.utils.timezone import now
from django_scopes import scopes_disabled
from pretix.base.models import Organizer, User
from pretix.base.settings import GlobalSettingsObject

with scopes_disabled():
    GlobalSettingsObject().settings.update_check_perform = False
    organizer = Organizer.objects.create(name="Acme", slug="acme")
    event = organizer.events.create(
        name="Rock night",
        slug="rock",
        currency="EUR",
        date_from=now() + timedelta(days=60),
        live=True,
        plugins="pretix.plugins.manualpayment",
    )
    event.settings.invoice_address_asked = False
    event.settings.payment_manual__enabled = True
    event.settings.payment_manual_public_name = "Pay at the door"
    for text in ["checkout_description", "email_instructions", "pending_description"]:
        event.settings.set(f"payment_manual_{text}", "Bring cash.")
    ticket = event.items.create(name="Standing", default_price=20)
    event.quotas.create(name="Hall", size=100).items.add(ticket)

    team = organizer.teams.create(
        name="Staff", all_events=True, all_event_permissions=True, all_organizer_permissions=True
    )
    team.members.add(User.objects.create_user("staff@tickets.example", "the password of the test"))
    print(team.tokens.create(name="test").token)
