"""What generated mail is about. Each sentence of a topic has a gap that any of its things fills."""

from typing import NamedTuple


class Topic(NamedTuple):
    """One kind of mail. The lists are written as one string each, split at "|"."""

    domain: str
    roles: str
    html_share: float
    sentences: str
    things: str


SMALL_TALK = Topic(
    domain="example.com",
    roles="info|contact|hello|office|support|team|service|noreply",
    html_share=0,
    sentences="A quick note about the {}|Have a look at the {} today|More on the {} below"
    "|Thanks for your interest in the {}|Do not forget the {}|Any questions about the {}"
    "|We have an update on the {}|The {} needs your attention|Here is the {} you asked for",
    things="account|offer|message|order|details|request|link|document|plan|price|schedule|form"
    "|reminder|summary|address|deadline",
)

HAM = [
    Topic(
        domain="work.example",
        roles="planning|facilities|research|design|reception|library",
        html_share=0.1,
        sentences="Can we move the {} to Thursday|Notes from the {} are in the shared folder"
        "|Please comment on the {} by noon|Who is taking over the {}"
        "|The {} went better than planned|I booked the small room for the {}"
        "|Second draft of the {}",
        things="budget review|workshop|roadmap|team lunch|retrospective|hiring round|site visit"
        "|quarterly report|training day|office move",
    ),
    Topic(
        domain="ops.example",
        roles="builds|monitoring|oncall|releases|postmaster",
        html_share=0.05,
        sentences="The {} failed twice last night|Restarting the {} cleared the alert"
        "|Patch for the {} is ready to merge|Latency of the {} is back to normal"
        "|The {} will be down for maintenance|Logs of the {} show a timeout",
        things="nightly build|database replica|load balancer|backup job|search index"
        "|staging cluster"
        "|mail relay|test suite|scheduler",
    ),
    Topic(
        domain="supplies.example",
        roles="billing|orders|accounts|dispatch",
        html_share=0.5,
        sentences="Your invoice for the {} is attached|We received your payment for the {}"
        "|The {} left our warehouse this morning|Your receipt for the {}"
        "|The refund for the {} is on its way|Delivery of the {} is due on Monday",
        things="printer paper|desk lamps|annual licence|spare cables|coffee beans|monitor stands"
        "|train tickets|toner",
    ),
    Topic(
        domain="club.example",
        roles="newsletter|events|members|shop",
        html_share=0.9,
        sentences="Members save on the {} this month|Free places are left at the {}"
        "|Photos of the {} are online|Win two tickets for the {}|Last chance to join the {}"
        "|Volunteers wanted for the {}",
        things="spring concert|book sale|river walk|film night|garden fair|repair cafe"
        "|chess evening",
    ),
]

SPAM = [
    Topic(
        domain="prizes.example",
        roles="winners|claims|rewards|lottery",
        html_share=0.7,
        sentences="You have been chosen for a {}|Claim your {} before midnight"
        "|Win a {} in one click|Last chance to collect your {}|A small fee releases your {}"
        "|Your free {} is waiting",
        things="cash prize|luxury cruise|gift card|new phone|jackpot|sports car|mystery bonus",
    ),
    Topic(
        domain="bargains.example",
        roles="deals|sales|pharmacy|shop",
        html_share=0.8,
        sentences="Save 90% on {} this month|Cheapest {} with no questions asked"
        "|Order {} now and pay nothing|Discreet delivery of {}|Doctors are amazed by these {}"
        "|Only a few {} left in stock",
        things="slimming pills|replica watches|miracle drops|designer bags|hair tonics"
        "|energy capsules",
    ),
    Topic(
        domain="fortune.example",
        roles="invest|loans|partners|accounts",
        html_share=0.2,
        sentences="Double your money with our {}|You are approved for the {}"
        "|Send your bank details to start the {}|The {} pays every single day"
        "|Keep this {} strictly confidential|Your payment from the {} is on hold",
        things="trading robot|instant loan|inheritance transfer|coin presale|secret fund"
        "|gold scheme",
    ),
]

# It reads like the mail of the office and its suppliers, so a filter has to learn it anew.
NEW_CAMPAIGN = Topic(
    domain="helpdesk.example",
    roles="facilities|billing|postmaster|planning|dispatch",
    html_share=0.2,
    sentences="Please comment on the {} by noon|The {} will be down for maintenance"
    "|Your invoice for the {} is attached|Notes from the {} are in the shared folder"
    "|The {} failed twice last night|Sign in again to keep the {}",
    things="mailbox quota|password expiry|payroll portal|voicemail archive|customs charge"
    "|security token|signature request|storage upgrade",
)
