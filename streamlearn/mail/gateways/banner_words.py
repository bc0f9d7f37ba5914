"""The words of gateways' banners, in English, German, French and Spanish."""

import re

# Besides saying where a mail is from, a banner names the mail and warns of it.
MAIL = re.compile("mail|message|sender|source|links|nachricht|absender|courriel|correo|mensaje")
WARNING = re.compile(
    r"caution|warning|careful|beware|phishing|unless|often get|originate"
    r"|(?:do not|don.t|never|before) (?:click|open|follow)"
    r"|(?:^|: )\W*(?:external|outside) (?:e-?mail|mail|message|sender)(?:[.!:]|[\W_]*(?:$|this))"
    r"|this (?:e-?mail|mail|message) (?:\w+ ){1,3}(?:from|by) (?:an? |someone )?(?:outside|extern)"
    r"|achtung|vorsicht|warnung|stammt|attention|prudence|provient|precaución|atención|proviene"
)

# Each paragraph of a banner holds one of these words.
_TYPICAL = """
    caution cautious warning attention notice alert careful beware external externally outside
    originated originates sender sender's senders links attachments attachment phishing suspicious
    unless untrusted often important credentials doubt helpdesk corresponded
    zjqcmqryfpfptbannerstart zjqcmqryfpfptbannerend
    achtung vorsicht warnung hinweis extern externe externen externer außerhalb ausserhalb absender
    anhänge anhängen prudence extérieur l'extérieur expéditeur l'expéditeur liens jointes
    precaución atención advertencia externo externa fuera remitente enlaces adjuntos
"""
_OTHERS = """
    a about account action address always an and any appears are as ask at avoid be been before
    believe button by came can care carefully certain check click clicking come comes company
    confirm contact contain content contents corporate department desk details did do does domain
    don't download downloading e-mail e-mails email emails ensure especially exercise expect
    expected expecting extra files follow following for forward from get give has have help if
    immediately in information institution internal is it its know known learn legitimate link
    login mail malicious may message messages network never not note of on only open opening or
    organisation organization originate our out particularly password passwords people personal
    please previously provide received recognise recognised recognize replying reply report request
    requests respond responding safe security sensitive sent service share should some someone
    source sources stop sure suspect system take team that the them they think this those to treat
    trust trusted unexpected university unknown unsolicited unsure use user username using
    validate verified verify vigilant was were when who why with you you're your
    asks opened part payment support
    auf bei bitte dass dem den denn der des die diese einem einer es falls inhalt ist keine kennen
    klicken kommt nachricht nicht nur oder organisation quelle sei seien sicher sie sind stammt
    und unternehmens vertrauen von vorsichtig wenn wissen wurde öffnen
    aucun aucune ce cet cliquez connaissez connaître contenu courriel d'un d'une de des est et
    l'entreprise l'organisation la le les lien moins n'ouvrez ne ni notre ou pas pièce pièces
    jointe provient que reconnaissez sauf savez si sur sûr un vous votre à
    abra al archivos clic conozca contenido correo el electrónico en es este haga la los menos
    mensaje no o organización originó proviene reconozca se seguro sepa y
    https://aka.ms/learnaboutsenderidentification
"""
TYPICAL = frozenset(_TYPICAL.split())
ALL = TYPICAL | frozenset(_OTHERS.split())
