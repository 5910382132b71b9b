"""A few patterns for Portuguese, Spanish, French, German, Japanese and Korean."""

STATEMENTS = {
    "name": (
        r"(?:o )?meu nome é|(?:eu )?me (?:chamo|llamo)|mi nombre es|je m'appelle",
        r"ich hei(?:ß|ss)e|mein name ist|私の名前は|.{1,12}と申します|(?:제|내) 이름은",
    ),
    "introduction": ("(?:私|僕)は[\u3400-\u9fff\u30a0-\u30ff]{1,8}です$",),
    "health": (r"(?:eu )?(?:sou|soy|tenho|tengo|je suis|ich bin) .{0,30}al+[eé]rg|.{1,20}アレルギー",),
    "home": (
        r"(?:eu )?(?:moro|vivo) (?:em|en|n[oa]) |(?:eu )?(?:me mudei|mudei-me|me mudé|me he mudado) ",
        r"j'habite|j'ai déménagé|ich wohne|ich bin nach .{1,30} gezogen|.{1,20}に(?:住んで|引っ越し)",
    ),
    "job": (r"(?:eu )?(?:trabalho|trabajo) como|je travaille comme|ich arbeite als",),
    "circumstance": (
        r"(?:eu )?(?:não )?(?:gosto de|prefiro)|(?:no )?me gusta|prefiero|j'aime|je préfère|ich mag",
        r"(?:eu )?sou |soy |je suis |ich bin ",
    ),
}

CUES = {
    "opener": (r"(?:olá|oi|hola|bonjour|salut|hallo|agora|ahora)\b",),
    "new clause": (r"(?:,| e| y| et| und) (?=(?:eu|sou|moro|trabalho|tenho|soy|vivo|trabajo|je|j|ich)\b)",),
    "decided": (r"\b(?:decidi(?:mos)?|decidí|décidé|entschieden)\b",),
    "wanted": (r"\b(?:quero|preciso|gostaria|quiero|necesito|je veux|je voudrais|ich möchte|ich brauche)\b",),
}
