"""A made-up centre, entered through ColdFront's own commands and models.

This runs in ColdFront's environment, and executes each line of its input.
"""

import sys
from contextlib import redirect_stdout
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import django

django.setup()

from coldfront.core.allocation import models as allocations  # noqa: E402
from coldfront.core.project import models as projects  # noqa: E402
from coldfront.core.resource import models as resources  # noqa: E402
from django.contrib.auth.models import Permission, User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connection, transaction  # noqa: E402
from rest_framework.authtoken.models import Token  # noqa: E402

STOCK_NAMES = {
    "account": "slurm_account_name",
    "gpu": "Accelerator Usage (Hours)",
    "cpu": "Core Usage (Hours)",
}


def plant():
    connection.cursor().execute("pragma synchronous = off")
    call_command("initial_setup", "--force_overwrite")
    with transaction.atomic():
        plant_people_and_resources()
        plant_allocations()


def plant_people_and_resources():
    for name in ("staff", "viewer", "pi1", "pi2", "pi3", "ann", "gone"):
        user = User.objects.create(username=name, is_staff=name == "staff")
        Token.objects.create(user=user, key=f"secret-of-{name}")
    rights = Permission.objects.filter(codename__startswith="can_view_all_")
    User.objects.get(username="viewer").user_permissions.set(rights)
    for name, kind in (("Main", "Cluster"), ("Big Iron", "Cluster"), ("Tape", "Storage")):
        resources.Resource.objects.create(
            name=name, resource_type=named(resources.ResourceType, kind)
        )
    named(resources.Resource, "Main").resourceattribute_set.create(
        resource_attribute_type=named(resources.ResourceAttributeType, "slurm_cluster"),
        value="main",
    )
    for name, kind in (("Credits", "Int"), ("Start Date", "Date"), ("End Date", "Date")):
        kind = named(allocations.AttributeType, kind)
        allocations.AllocationAttributeType.objects.create(name=name, attribute_type=kind)
    kind = named(projects.AttributeType, "Text")
    projects.ProjectAttributeType.objects.create(name="Field of Science", attribute_type=kind)


def plant_allocations():
    """Their ids are in this order, from 1."""
    stars, twin, cells = project("Stars", "pi1"), project("Stars", "pi2"), project("Cells", "pi3")
    for name, value in (("Project ID", "B-2"), ("Field of Science", "Biology")):
        kind = named(projects.ProjectAttributeType, name)
        twin.projectattribute_set.create(proj_attr_type=kind, value=value)
    allocate(stars, "New", account="Phys", gpu="100", cpu="2000")
    change(1, "Active", "2025-03-01T03:00Z", start_date="2025-02-28", end_date="2026-02-28")
    allocate(stars, "New", account="phys", gpu="50")
    change(2, "Active", "2025-03-02T12:00Z", start_date="2025-04-01", end_date="2026-02-28")
    change(2, "Renewal Requested")
    allocate(stars, "New", account="phys", gpu="7")
    change(3, "Active", "2024-01-05T12:00Z", start_date="2024-01-05", end_date="2025-01-04")
    change(3, "Expired")
    allocate(stars, "New", account="phys", gpu="9000")
    allocate(stars, "Active", "Tape", **{"Storage Quota (GB)": "10"})
    dates = {"Start Date": "2025-02-01", "End Date": "2025-07-31"}
    allocate(twin, "Active", "Big Iron", account="bio", Credits="30", **dates)
    allocate(cells, "Active", account="cells", gpu="plenty")
    allocate(cells, "Payment Pending", account="paying", gpu="60")
    Path("dump.cfg").write_text(
        "Cluster - 'main':Fairshare=1\nParent - 'root'\nAccount - 'old':Fairshare=1\n"
        "Parent - 'old'\nUser - 'ann':DefaultAccount='old':QOS='+normal'\n"
    )
    call_command("slurm_import", input="dump.cfg", default_pi="pi3")
    change(9, "Active", start_date="2024-11-01", end_date="2025-10-31")
    set_attributes(9, gpu="40")


def named(model, name):
    return model.objects.get(name=name)


def project(title, pi):
    status = named(projects.ProjectStatusChoice, "Active")
    return projects.Project.objects.create(
        title=title, pi=User.objects.get(username=pi), status=status
    )


def allocate(owner, status, resource="Main", **attributes):
    made = owner.allocation_set.create(status=named(allocations.AllocationStatusChoice, status))
    made.resources.add(named(resources.Resource, resource))
    for name, status in (("ann", "Active"), ("gone", "Removed")):
        status = named(allocations.AllocationUserStatusChoice, status)
        made.allocationuser_set.create(user=User.objects.get(username=name), status=status)
    set_attributes(made.pk, **attributes)
    made.set_usage(STOCK_NAMES["gpu"], 2.5)


def allocation(number):
    return allocations.Allocation.objects.get(pk=number)


def set_attributes(number, **attributes):
    for name, value in attributes.items():
        kind = named(allocations.AllocationAttributeType, STOCK_NAMES.get(name, name))
        allocation(number).allocationattribute_set.update_or_create(
            allocation_attribute_type=kind, defaults={"value": value}
        )


def change(number, status, at="2025-06-01T00:00Z", **fields):
    changed = allocation(number)
    changed.status = named(allocations.AllocationStatusChoice, status)
    vars(changed).update(fields)
    with patch("model_utils.fields.now", return_value=datetime.fromisoformat(at)):
        changed.save()


for statement in sys.stdin:
    with redirect_stdout(sys.stderr):
        exec(statement)
    # The tests put another file in the database's place.
    connection.close()
    print("done", flush=True)
