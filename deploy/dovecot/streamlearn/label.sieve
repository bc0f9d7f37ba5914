# Runs when a user moves, copies or uploads a mail, or changes its flags.
require ["copy", "environment", "imap4flags", "imapsieve", "regex", "special-use", "variables",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

# The names of folders, as in streamlearn/mailboxes/folder_names.py. A folder that the server
# flags as \Junk, \Trash or \Archive may have any name.
set "junk" "Junk|Spam|Junk Email|Junk E-mail|Junk Mail|Bulk Mail|Junk-E-Mail";
set "junk" "${junk}|Spamverdacht|Courrier indésirable|Indésirables|Pourriel";
set "junk" "${junk}|Correo no deseado|Posta indesiderata|Lixo Eletrônico|Ongewenste e-mail";
set "junk" "${junk}|Wiadomości-śmieci|Nevyžádaná pošta|Skräppost|Søppelpost|Uønsket mail";
set "junk" "${junk}|Roskaposti|Correu brossa|Šlamštas|Rämpspost|Thư rác|Спам";
set "junk" "${junk}|Нежелательная почта|Нежелана пошта|Ανεπιθύμητα|ספאם|迷惑メール|垃圾邮件|垃圾郵件|스팸";
set "junk" "${junk}|스팸함|จดหมายขยะ|สแปม";
set "trash" "Trash|Bin|Deleted|Deleted Items|Deleted Messages|Papierkorb|Gelöscht";
set "trash" "${trash}|Gelöschte Elemente|Gelöschte Objekte|Corbeille|Éléments supprimés";
set "trash" "${trash}|Papelera|Elementos eliminados|Cestino|Posta eliminata|Lixeira|Lixo";
set "trash" "${trash}|Itens Excluídos|Prullenbak|Verwijderde items|Kosz|Elementy usunięte|Koš";
set "trash" "${trash}|Papperskorgen|Borttagna objekt|Papirkurv|Roskakori|Çöp kutusu|Корзина";
set "trash" "${trash}|Удаленные|Кошик|ゴミ箱|已删除邮件|垃圾桶|휴지통";
set "archive" "Archive|Archives|Archiv|Archivo|Archivio|Arquivo|Archief|Archiwum|Arkiv";
set "archive" "${archive}|Arkisto|Архив";
set "top" "^(INBOX[./])?";

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "folder" "${1}"; }

if specialuse_exists "${folder}" "\\Trash" {
  set "role" "trash";
} elsif anyof (specialuse_exists "${folder}" "\\Junk",
               string :regex :comparator "i;ascii-casemap" "${folder}" "${top}(${junk})$") {
  set "role" "junk";
} elsif anyof (specialuse_exists "${folder}" "\\Archive", string :is "${folder}" "INBOX",
               allof (string :regex :comparator "i;ascii-casemap"
                        "${folder}" "${top}(${archive})([./]|$)",
                      not string :regex :comparator "i;ascii-casemap"
                        "${folder}" "[./](${junk}|${trash})([./]|$)")) {
  set "role" "keep";
}

# A "correction" counts only if the filter knows the mail, and had it the other way for this user.
if environment :is "imap.cause" "FLAG" {
  if environment :matches "imap.changedflags" "*" { set "changed" "${1}"; }
  if anyof (allof (hasflag "changed" "$NotJunk", hasflag "$NotJunk"),
            allof (hasflag "changed" "NonJunk", hasflag "NonJunk")) {
    if string :is "${role}" "junk" {
      pipe :copy "label" ["ham", "local", "${user}"];
    } else {
      pipe :copy "label" ["ham", "correction", "${user}"];
    }
  } elsif anyof (allof (hasflag "changed" "$Junk", hasflag "$Junk"),
                 allof (hasflag "changed" "Junk", hasflag "Junk")) {
    # Mail programs' own filters set this flag too. In a junk folder it is no news.
    if not string :is "${role}" "junk" {
      pipe :copy "label" ["spam", "automatic", "${user}"];
    }
  }
} elsif environment :is "imap.cause" "APPEND" {
  # Some programs move a mail by uploading it again, but an import looks the same.
  if string :is "${role}" "junk" {
    pipe :copy "label" ["spam", "correction", "${user}"];
  } elsif string :is "${role}" "keep" {
    pipe :copy "label" ["ham", "correction", "${user}"];
  }
} elsif environment :matches "vnd.dovecot.mailbox-from" "*" {
  set "from" "${1}";
  if anyof (specialuse_exists "${from}" "\\Junk",
            string :regex :comparator "i;ascii-casemap" "${from}" "${top}(${junk})$") {
    if string :is "${role}" "keep" {
      pipe :copy "label" ["ham", "local", "${user}"];
    }
  } elsif string :is "${role}" "junk" {
    pipe :copy "label" ["spam", "local", "${user}"];
  } elsif allof (string :is "${role}" "keep", not string :is "${from}" "INBOX") {
    # It may have left the junk folder by way of another.
    pipe :copy "label" ["ham", "correction", "${user}"];
  }
}
