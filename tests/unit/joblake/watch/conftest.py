import pytest

from tests.support.mail import mail_server


@pytest.fixture
def mailbox():
    with mail_server() as mailbox:
        yield mailbox
