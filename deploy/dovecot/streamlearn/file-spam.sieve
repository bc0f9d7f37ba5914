# Runs at delivery, before the user's own rules.
require ["fileinto", "index", "mailbox", "special-use", "variables"];

# The filter puts its header above any that the sender wrote.
if not header :index 1 :contains "X-Streamlearn" "; verdict=spam;" {
  stop;
}

# The namespace's prefix, if it has one.
if mailboxexists "INBOX.INBOX" { set "top" "INBOX."; }
elsif mailboxexists "INBOX/INBOX" { set "top" "INBOX/"; }

# The names of junk folders, as in streamlearn/mailboxes/folder_names.py.
if mailboxexists "${top}Junk" { set "junk" "Junk"; }
elsif mailboxexists "${top}Spam" { set "junk" "Spam"; }
elsif mailboxexists "${top}Junk Email" { set "junk" "Junk Email"; }
elsif mailboxexists "${top}Junk E-mail" { set "junk" "Junk E-mail"; }
elsif mailboxexists "${top}Junk Mail" { set "junk" "Junk Mail"; }
elsif mailboxexists "${top}Bulk Mail" { set "junk" "Bulk Mail"; }
elsif mailboxexists "${top}Junk-E-Mail" { set "junk" "Junk-E-Mail"; }
elsif mailboxexists "${top}Spamverdacht" { set "junk" "Spamverdacht"; }
elsif mailboxexists "${top}Courrier indésirable" { set "junk" "Courrier indésirable"; }
elsif mailboxexists "${top}Indésirables" { set "junk" "Indésirables"; }
elsif mailboxexists "${top}Pourriel" { set "junk" "Pourriel"; }
elsif mailboxexists "${top}Correo no deseado" { set "junk" "Correo no deseado"; }
elsif mailboxexists "${top}Posta indesiderata" { set "junk" "Posta indesiderata"; }
elsif mailboxexists "${top}Lixo Eletrônico" { set "junk" "Lixo Eletrônico"; }
elsif mailboxexists "${top}Ongewenste e-mail" { set "junk" "Ongewenste e-mail"; }
elsif mailboxexists "${top}Wiadomości-śmieci" { set "junk" "Wiadomości-śmieci"; }
elsif mailboxexists "${top}Nevyžádaná pošta" { set "junk" "Nevyžádaná pošta"; }
elsif mailboxexists "${top}Skräppost" { set "junk" "Skräppost"; }
elsif mailboxexists "${top}Søppelpost" { set "junk" "Søppelpost"; }
elsif mailboxexists "${top}Uønsket mail" { set "junk" "Uønsket mail"; }
elsif mailboxexists "${top}Roskaposti" { set "junk" "Roskaposti"; }
elsif mailboxexists "${top}Correu brossa" { set "junk" "Correu brossa"; }
elsif mailboxexists "${top}Šlamštas" { set "junk" "Šlamštas"; }
elsif mailboxexists "${top}Rämpspost" { set "junk" "Rämpspost"; }
elsif mailboxexists "${top}Thư rác" { set "junk" "Thư rác"; }
elsif mailboxexists "${top}Спам" { set "junk" "Спам"; }
elsif mailboxexists "${top}Нежелательная почта" { set "junk" "Нежелательная почта"; }
elsif mailboxexists "${top}Нежелана пошта" { set "junk" "Нежелана пошта"; }
elsif mailboxexists "${top}Ανεπιθύμητα" { set "junk" "Ανεπιθύμητα"; }
elsif mailboxexists "${top}ספאם" { set "junk" "ספאם"; }
elsif mailboxexists "${top}迷惑メール" { set "junk" "迷惑メール"; }
elsif mailboxexists "${top}垃圾邮件" { set "junk" "垃圾邮件"; }
elsif mailboxexists "${top}垃圾郵件" { set "junk" "垃圾郵件"; }
elsif mailboxexists "${top}스팸" { set "junk" "스팸"; }
elsif mailboxexists "${top}스팸함" { set "junk" "스팸함"; }
elsif mailboxexists "${top}จดหมายขยะ" { set "junk" "จดหมายขยะ"; }
elsif mailboxexists "${top}สแปม" { set "junk" "สแปม"; }
else { set "junk" "Junk"; }

# A folder that the server flags as \Junk goes before any of those.
fileinto :specialuse "\\Junk" :create "${top}${junk}";
