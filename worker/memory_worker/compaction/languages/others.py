"""The first person and a few more cues in German, Dutch, Spanish, Portuguese, French, Italian, Russian,
Japanese and Korean."""

CUES = {
    "self": (
        (
            r"\b(?:ik|mijn|ich|mein(?:e[mnrs]?)?|yo|soy|estoy|tengo|vivo|trabajo|prefiero|mis?|eu|sou|estou"
            r"|tenho|moro)\b"
        ),
        r"\b(?:trabalho|gosto|prefiro|meus?|minhas?|je|mon|mes|sono|abito|lavoro|mio|я|меня|мой|моя)\b|\bj'",
        r"私|僕|\b(?:저는|나는|제|내|제가|내가)\b",
    ),
    "event": (".*(?:に住んで|に引っ越し|で働いて|と申します|アレルギー|が好き|살아요|삽니다|알레르기)",),
    "asks": (
        r"¿|(?:bitte|kannst du|por favor|puedes|pode|peux-tu|pouvez-vous|пожалуйста)\b",
        r".*(?:[すた]か|ください|까요?|세요|줘)\W*$",
    ),
    "text task": (
        r"^(?:übersetze|korrigiere|traduce|traduza|corrige|corrija|traduis|traduci|переведи)|翻訳|번역",
    ),
    "condition": (r"^(?:wenn|si|se|если)\b|もし|만약",),
    "wants": (r"\b(?:quero|preciso|gostaria|quiero|necesito|je veux|je voudrais|ich möchte|ich brauche)\b",),
    "health": (r"al+[eé]rg|аллерг|アレルギー|알레르기|schwanger|embarazada|grávida|enceinte|diab[eèé]t",),
    "taste": (r"\b(?:gosto|prefiro|gusta|prefiero|j'aime|préfère|mag|piace|люблю)\b|が好き|좋아",),
    "decided": (r"\b(?:decidi(?:mos)?|decidí|décidé|entschieden)\b",),
}
