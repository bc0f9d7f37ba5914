"""Which headers the filter sees."""

from streamlearn.jit import step
from streamlearn.mail.scanning import lookup, name_table

# A header's rule. From 1 up, one number a header, whose first copy is kept whatever the budget.
FROM, SUBJECT, MESSAGE_ID, CONTENT_TYPE, ENCODING, DISPOSITION = range(1, 7)
UNKNOWN, ORDINARY, SIGNATURE, DELIVERY, DROPPED = 0, -1, -2, -3, -4

_LOCATED = "from subject message-id content-type content-transfer-encoding content-disposition"
_ESSENTIAL = "to cc reply-to sender date list-id x-mailer user-agent authentication-results"
_ORDINARY = "received mime-version references in-reply-to"
_SIGNATURES = "dkim-signature domainkey-signature"
# Final delivery puts these on top. Further down they came with the mail, and stay.
_DELIVERY = "return-path delivered-to x-original-to envelope-to x-envelope-to x-envelope-from"
# A name that ends in a hyphen is a prefix. Every name that holds "spam" is dropped as well.
_MAILBOX = """
    status x-status x-keywords x-uid x-uidl x-imap x-imapbase content-length lines x-label
    delivery-date x-delivery-date x-mozilla- x-account-key x-apple- x-uniform-type-identifier
    x-universally-unique-identifier x-evolution x-evolution- x-kmail- x-gmail- x-gm- x-folder
    x-sieve x-sieve- x-offlineimap x-tuid x-getmail- x-fetchmail- x-from-line x-gnus-
"""
_VERDICTS = """
    x-bogosity x-crm114- x-ms-exchange- x-ms-office365- x-ms-publictraffictype x-microsoft-
    x-ms-traffictypediagnostic x-ms-userlastlogontime x-forefront- x-message-delivery
    x-message-info x-message-status x-eopattributedmessage x-eoptenantattributedmessage
    x-incomingheadercount x-incomingtopheadermarker x-virus- x-amavis- x-clamav- x-mailscanner
    x-mailscanner- x-barracuda- x-proofpoint- x-ironport- x-tm-as- x-mimecast- x-cmae- x-pmx-
    x-yahoofilteredbulk x-text-classification x-hammie- x-junkmail x-junkmail- x-scanned-by
    x-quarantine-id x-streamlearn x-streamlearn- x-mox- x-sasi- x-sophos- x-lased- x-vr- x-vade-
    x-ctch- x-cloudmark- x-cm- x-cnfs- x-klms- x-kse- x-ksmg- x-feas- x-fe- x-halon- x-purgate
    x-purgate- x-ui-filterresults ui-inboundreport x-aol-global-disposition x-brightmail- x-assp-
    x-me-vsscore x-me-vscategory x-me-vscause x-canit- x-bayes-prob x-mlf- x-tmase- x-imss- x-pstn-
    x-bitdefender- x-esetresult x-recommended-action x-filter-label x-junk x-junk- x-icl-score
"""
_OPAQUE = "arc- x-google-dkim-signature x-google-smtp-source x-forwarded-encrypted x-ymail- x-sg-"

ALWAYS_KEPT = f"{_LOCATED} {_ESSENTIAL}".split()
_RULES = name_table(
    {name: rule for rule, name in enumerate(ALWAYS_KEPT, FROM)}
    | dict.fromkeys(_ORDINARY.split(), ORDINARY)
    | dict.fromkeys(_SIGNATURES.split(), SIGNATURE)
    | dict.fromkeys(_DELIVERY.split(), DELIVERY)
    | dict.fromkeys(f"{_MAILBOX} {_VERDICTS} {_OPAQUE}".split(), DROPPED)
)


@step
def rule_of(key: int) -> int:
    """The rule of the header whose name has this key."""
    return lookup(_RULES, key)
