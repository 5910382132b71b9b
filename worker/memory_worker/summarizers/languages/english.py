"""Patterns for English."""

_ADVERBS = r"(?:(?:now|currently|actually|also|still|just|recently|really|finally|absolutely|usually|do) )*"
_I = rf"(?:i|we)(?:'ve| have)? {_ADVERBS}"
_I_AM = rf"(?:i'?m|i am) {_ADVERBS}"
_NOT = r"(?:(?:don't|do not|no longer|not|never) (?:really )?)?"
_PLACE = (
    r"(?!(?:a|an|my|our|another|this|that|fear|hope|seat|row|room|page|step)\b|the (?-i:[a-z])|\S+ v?\d)\w"
)
_SOFTWARE = (
    r"(?:\w*(?:sql|db|script|\.js)|postgres|redis|kafka|aws|azure|gcp|docker|kubernetes|git(?:hub|lab)?|linux"
    r"|windows|mac(?:os)?|android|ios|python|rust|go|react|vue|slack|jira|microservices|production|staging)\b"
)
_THING = r"(?!(?:it|that|this|these|those|your?|how|what|the|them|not|all|to (?:use|pay|keep))\b)"
_JOBS = (
    "engineer|developer|programmer|designer|manager|teacher|professor|student|doctor|nurse|lawyer|accountant"
    "|analyst|architect|consultant|researcher|writer|editor|chef|cook|driver|pilot|officer|director|founder"
    "|freelancer|ceo|cto|technician|electrician|plumber|mechanic|farmer|assistant|administrator|librarian"
    "|physician|surgeon|paramedic|translator|photographer|recruiter|barista|carpenter|firefighter|vet|dev"
    r"|baker|lead|intern|artist|musician|[a-z]{1,14}(?:olog|ap|ent|ac|nal|nom)ist"
)
_ATTRIBUTE = (
    r"favou?rite \w+(?: \w+)?|(?:phone|mobile|cell) number|blood type|(?:[\w'-]+ ){0,2}(?:name|e-?mail"
    "|address|phone|birthday|birth|size|time ?zone|language|pronouns|anniversary|major|hometown)"
)
_KIN = "wife|husband|partner|kid|child|children|son|daughter|brother|sister|mom|mother|dad|father|dog|cat"
_NO_NAME = r"(?!\w+(?:ian|can|man|ese|ish|ing|ed)\b(?! [A-Z])|(?:Sorry|French|Dutch|Not|Fine|Good|Here)\b)"

STATEMENTS = {
    "name": (
        (
            r"my (?:full |first |real )?name(?: is|'s) (?!(?:not|[io]n|at|the|too|still|already|also|under"
            r"|wrong|incorrect|different|(?-i:[a-z]{3,}(?:ing|ed)))\b)"
        ),
        r"the name's (?-i:[A-Z])",
    ),
    "introduction": (rf"(?:i'?m|i am) (?-i:{_NO_NAME}[A-Z][a-zà-ÿ]+)\b(?!')",),
    "nickname": (r"(?:(?:you can |please |just )?call me|i go by) (?-i:[A-Z])",),
    "allergy": (
        rf"{_I_AM}{_NOT}(?:\w+ )?(?:allergic|intolerant) to (?P<about>.+)",
        rf"{_I}(?:have )?an? (?:severe |mild |serious )?(?P<about>.{{1,30}}) (?:allergy|intolerance)",
    ),
    "health": (
        r"(?:i|my)\b.{0,40}(?:allerg|intoleran|diabet|asthma|co?eliac|pregnant|epilep|wheelchair)",
        rf"{_I}(?:(?:was|been) diagnosed|take .{{0,30}}(?:\dmg| mg|medication|insulin)\b)",
    ),
    "diet": (
        rf"{_I_AM}{_NOT}(?:an? )?(?:vegan|vegetarian|pescatarian)",
        rf"{_I}(?:went|gone|became|stopped being) (?:an? )?veg",
    ),
    "home": (
        rf"(?:{_I}{_NOT}live|{_I_AM}(?:living|based)) in {_PLACE}",
        rf"{_I}(?:moved|relocated) (?:back |from .{{1,30}} )?to (?!{_SOFTWARE}){_PLACE}",
    ),
    "job": (
        rf"{_I}{_NOT}work (?:(?:at|for|in) .{{1,30}} )?as |{_I_AM}(?:working as |retired|unemployed)",
        rf"(?:{_I_AM}{_NOT}|{_I}became )an? (?:[\w/+#-]+ ){{0,3}}(?:{_JOBS})\b",
        rf"{_I}(?:got|started|have) a (?:new )?job as |my (?:job|profession|role) is an? ",
        rf"{_I}(?:(?:got|was|been) promoted to|(?:quit|lost) my job)",
    ),
    "role": (rf"(?:{_I_AM}{_NOT}|{_I}became )the (?:[\w/+#-]+ ){{0,3}}(?:{_JOBS})\b",),
    "employer": (
        (
            rf"(?:{_I}{_NOT}work|{_I_AM}working|{_I}started (?:working|a new job)) (?:at|for) "
            r"(?!\d+\b|(?:night|home|weekends?|hours|days|the moment|a while|free)\b)"
        ),
    ),
    "age": (rf"(?:{_I_AM}|{_I}turned )\d\d?(?: years? old| now| today|$)",),
    "origin": (rf"{_I_AM}(?:originally )?from ",),
    "partner": (rf"(?:{_I_AM}|{_I}got )(?:married|single|divorced|engaged(?! in))\b",),
    "my": (rf"my (?:new |current )?(?P<about>{_ATTRIBUTE}) (?:is|are|has changed|changed) ",),
    "reply language": (r"(?:please |always )*(?:reply|answer|respond|speak|talk)(?: to me)? in (?-i:[A-Z])",),
    "request": (
        (
            r"(?:please )?(?:always|never) (?:use|reply|answer|respond|call|give|show|send|include|write"
            r"|add|ask|suggest|recommend|mention|book|address|keep|explain|format|contact|e-?mail)\b(?! up)"
        ),
        r"(?:please )?(?:only )?(?:contact|reach|text|e-?mail) me (?:only )?(?:by|via|on|at|through) ",
        r"from now on|in (?:the )?future\b|(?:please )?keep (?:your )?(?:answers|replies|responses)",
    ),
    "taste": (
        (
            rf"{_I}{_NOT}(?:like|love|enjoy|prefer|hate|dislike|(?:can't |cannot )?(?:stand|eat|drink)) "
            rf"{_THING}(?P<about>\w.*)"
        ),
    ),
    "circumstance": (
        rf"{_I}(?:have|got|adopted) (?:an?|one|two|three|four|\d) (?:[\w-]+ ){{0,2}}(?:{_KIN}|puppy)s?\b",
        rf"my (?:{_KIN})(?: (?-i:[A-Z])\w+)? (?:is (?:an? |called|named|\d|(?-i:[A-Z]))|works|lives)",
        rf"{_I_AM}(?:an? (?!bit|little|lot|tad)\w|moving to|learning|studying|training for|afraid of)",
        rf"{_I}(?:was born|grew up|used to|speak|study|studied|graduated|live|own|drive|play|work in)\b",
        r"i (?:always|never|usually) (?!thought|said|knew|got|received|\w+ed\b)",
    ),
}

CUES = {
    "opener": (
        r"(?:hi|hello|hey)(?: there)?\b",
        r"(?:well|oh|ok|okay|yes|yeah|no|sure|so|and|but|also|actually|btw|by the way|fyi|anyway|sorry)\b",
        r"(?:update|correction|(?:good |big )?news|(?:please )?(?:remember|note)(?: that)?)\b",
        r"(?:just so you know|last (?:week|month|year)|recently|these days|now|because|since)\b",
    ),
    "new clause": (
        r"(?:[,;]| -| —)? (?:and|but|so) (?=(?:now )?(?:i|my)\b|(?:work|live|love|hate|prefer|am|moved) )",
        r"(?:[,;]| -| —) (?=(?:i|my|an?|what|which|how|where|can|could|do|is|any|please|so|\d\d years)\b)",
    ),
    "supposes": (r"(?:if|suppose|imagine|pretend|translate|rewrite|proofread)\b",),
    "asks": (r"\?\W*$",),
    "decided": (
        r"\b(?:(?<!n't )(?<!not )decided|(?:we|i) (?:agreed|chose)|settled on|conclusion|root cause)\b",
        r"\bthe (?:fix|cause|problem|answer|decision) (?:is|was)\b|\bturn(?:s|ed) out that\b",
        r"\b(?:let's|(?:we|i)(?:'ll| will)) (?:go with|use) (?-i:[A-Z][a-z])",
    ),
    "chosen": (r"\b(?:let's|(?:we|i)(?:'ll| will)) (?:go with|use|take)\b",),
    "named": (r"\b(?:(?:is|are|it's) (?:called|named)|(?:code)?name is)\b",),
    "remember": (r"^(?:please )?(?:remember(?! when| the time)|keep in mind|important|don't forget)\b",),
    "done": (
        r"\b(?:ha(?:s|ve) (?:now )?been (?:\w+ed|sent|made|set|paid)|successfully|is now)\b",
        r"\bi(?:'ve| have) (?:\w+ed|sent|made|set|found)\b",
        r"\b(?:is|was|are|were) (?:fixed|resolved|confirmed|cancell?ed|booked|sent|shipped|refunded|done)\b",
        r"\b(?:has|have|finally|just) (?:arrived|shipped|got|received)\b",
    ),
    "deferred": (
        r"\b(?:get back to you|follow up|look into|let you know|escalated)\b",
        r"\b(?:don't|do not) (?:know|have)\b.{0,30} yet\b",
        r"\b(?:i|we)(?:'ll| will) .{0,60}\b(?:later|tomorrow|soon|within)\b",
    ),
    "unsettled": (
        r"\bstill (?:need|have to|waiting|open|haven't|hasn't|not)\b|\b(?:haven't|hasn't|not) .{0,40}yet\b",
        r"\b(?:remind me (?:to|about)|to-?do|haven't decided|waiting (?:for|on)|unresolved|open question)\b",
    ),
    "wanted": (
        r"\b(?:i|we)(?:(?:'d| would) (?:like|prefer|rather)| (?:\w+ )?(?:want|need|plan|must))\b",
        r"\b(?:i'm|i am|we're|we are) (?:trying|looking (?!forward)|planning|building|working on)",
        r"\b(?:my|our|the) (?:goal|budget|deadline)\b|(?:^|you |please )help me\b",
    ),
    "trouble": (
        r"\b(?:broken?|cracked|damaged|leak(?:s|ing)|missing|crash(?:es|ed|ing)|fail(?:s|ed|ing)|an error)\b",
        r"\b(?:(?:doesn't|isn't|not|stopped) work|can't (?:log|sign|access|open))",
        r"\b(?:charged twice|(?:problem|issue) with|the wrong|never arrived)\b",
    ),
    "ruled": (
        r"^(?:please )?(?:note that|make sure|do not|don't (?:use|touch|change|edit|delete))\b",
        r"^(?:please )?(?:never|always) (?:touch|change|edit|modify|delete|run|push|commit|share|ship)\b",
    ),
    "event": (
        (
            r"\b(?:i|we)(?:'ve| have)? (?:just |recently |finally |also )?(?:\w{2,}[^e]ed|went|got|took"
            r"|made|ran|bought|met|won|lost|began|found|read|wrote|saw)\b"
        ),
    ),
    "when": (r"\b(?:yesterday|tomorrow|ago|(?:last|next) (?:night|week|weekend|month|year|\w+day))\b",),
    "courtesy": (
        r"^\W*(?:thank|you're welcome|if you (?:have|need)|feel free|is there anything|have a |let me know)",
        r"^\W*(?:please let|i(?:'m| am) (?:sorry|glad|happy|here)|i apologi|i understand|got it|noted)",
        r"^\W*(?:wow|whoa|glad|sorry|congrat|sounds|agreed|(?:that|it)(?:'s| is) (?:so|great|awesome|such))",
    ),
}
