"""Cues in English. The other languages use the names that are explained here."""

_POLITE = r"(?:(?:please|pls|kindly|just|now|(?:can|could|would|will) (?:you|u)|help me|i need you to) )*"
_TEXTS = (
    "text|message|e-?mail|letter|essay|paragraph|passage|sentence|post|tweet|review|story|poem|lyrics?|song"
    "|script|dialogue|transcript|article|excerpt|quote|draft|bio|resume|cv|chapter|speech|comment|novel|diary"
    "|homework|joke"
)
_SAID = "said|says|wrote|writes|sent|texted|posted|replied|e-?mailed|messaged|told me|reads|forwarded"
_PLAY = r"role[- ]?play(?:ing)?|rp"
_NO_VERB = (
    "in|on|at|for|to|of|with|without|from|by|as|since|after|before|during|when|whenever|while|because|if|all"
    "|both|and|but|so|like|over|about|i|we|he|she|it|they|its|is|was|am|im|not|such|what|half|once|despite"
    "|off|out"
    "|although|though|until|today|yesterday|sometimes|lost|got|had|left|sold|quit|bought|took|met|went|love"
    r"|\w+(?:ing|ed|ly)"
)

_STYLE = (
    r"emojis?|emoticons?|bullets?|markdown|headings?|jargon|slang|spelling|units|metric|imperial|tone"
    r"|swear\w*"
    r"|disclaimers?|pleasantries|caveats?|small talk|spoilers?|blunt|concise|brief|formal|casual|apologi\w+"
    r"|exclamation|dash(?:es)?|citations?|plain (?:english|language|text)"
)
_TRAITS = (
    r"vegan|vegetarian|pescatarian|\w*diabetic|asthmatic|epileptic|allergic|intolerant|co?eliac|pregnant"
    r"|dyslexic|retired|divorced|widowed|(?:single|new|working) (?:mom|mum|dad|mother|father|parent)"
    r"|(?:mom|mum|dad|mother|father) of|left-handed"
)

CUES = {
    # Whose words they are
    "self": (r"\b(?:i|im|ive|me|my|mine|myself|we|our)\b(?!\.e\.|/| ?[=<+])",),
    "other": (r"\b(?:you|your|yours|u)\b",),
    "continues": (r"^(?:he|she|they|it|its|his|her|their)\b",),
    "explains": (r"\b(?:prefer|rather|instead|because|me|i find)\b|^(?:it|they|anything|any) ",),
    # It has a subject of its own, or a verb that needs one.
    "own subject": (
        (
            r"^(?:the|an?|this|that|these|those|there|it|he|she|they|his|her|their|some|many|most|all"
            r"|every\w*|people|who|what)\b"
        ),
        r"\b(?:is|are|was|were|has|have|can|may|will|would|should|must|does|you|your)\b|'s\b",
    ),
    "third person": (r"^(?:he|she|his|her)\b",),
    "filler": (
        (
            r"(?:\W*(?:however|yep|yup|hi|hello|hey|there(?=[,!])|well|oh|ok|okay|yes|yeah|no(?=,)|sure|so"
            r"|and|but|also|then|though"
            r"|(?:just )?so you know|actually|btw|by the way|fyi|anyway|sorry|alright|great(?=[,!])"
            r"|hmm)\b)+\W*"
        ),
    ),
    "text task": (
        (
            rf"(?:^|, ){_POLITE}(?:translate|proofread|rewrite|rephrase|paraphrase|reword|summari[sz]e"
            r"|polish|spell-?check|transcribe|how (?:do|would) (?:you|i) say|(?:fix|check|correct) "
            r"(?:\w+ )?(?:grammar|spelling|typos))\b"
        ),
        (
            rf"(?:^|, ){_POLITE}(?:edit|fix|check|correct|improve|review|shorten|read|continue|analy[sz]e"
            rf"|rate"
            r"|grade|critique|classify|look (?:at|over)|(?:reply|respond) to|answer|make) "
            rf"(?:(?:this|these|the|my|his|her)(?: [\w']+){{0,2}} (?:{_TEXTS})s?\b(?! address)|the following"
            r"|this\W*$|this (?:for|more|sound))"
        ),
        (
            rf"^{_POLITE}(?:extract|identify|label|classify|turn|convert|put|use|parse|tag)\b.{{0,40}}?"
            rf"\b(?:(?:the|this) (?:{_TEXTS})|(?:past|present|future) tense|(?:passive|active) voice"
            r"|template)\b"
        ),
        r"^(?:is|how(?:'s| is)) (?:the|my) (?:grammar|spelling|wording|english)\b",
        (
            r"\b(?:is (?:this|the following) (?:sentence )?correct|(?:write|draft) .{0,40}(?:as if"
            r"|first.person))"
        ),
    ),
    # After a text task, it leaves open which text is meant. Anything else names one.
    "no object": (
        (
            r"^\W*(?:(?:in|into|to|for|from|as|and|please|pls|me|briefly|ok|okay|correct|right|good)\b|$)"
            rf"|\b(?:{_TEXTS})s?\b"
        ),
    ),
    # Someone's words follow, with no quotation marks.
    "reports": (
        (
            rf"^(?!i |that (?:being )?said)(?!.*\byou\b).{{1,60}}? (?:{_SAID}|goes|asked)(?: me"
            r"| us)?(?: this)?(?:,"
            r"| [-–—]+) (?=(?:i|my|we)\b)"
        ),
        r"^(?:an? \w+(?: \w+)?|someone) (?:says|writes|asks|tells you),? (?=(?:i|my)\b)",
        r"\b(?:(?:he|she|they) (?:wrote|writes|posted|texted)|it reads) (?=(?:i|my)\b)|\bways? to say ",
        r"\b(?:(?:narrator|protagonist|character|hero|heroine|villain) [\w ]{1,20}?) (?=(?:i|my)\b)",
        (
            r"\b(?:(?:might|may|could|would) (?:type|say|write|enter)|(?:song|line|lyric|poem"
            r"|saying)s? go(?:es)?) (?=(?:i|my)\b)"
        ),
        rf"^(?!i |my )[^,]{{0,40}}\b(?:{_TEXTS}|complaint|feedback)\b[^,]{{0,30}} [-–—]+ (?=(?:i|my|we)\b)",
    ),
    # Ahead of a colon, it announces a text.
    "source": (rf"\b(?:(?:{_TEXTS})s?|{_SAID}|example|prompt|character|persona|scenario|write|say)\b",),
    # It announces a text without one.
    "shows": (
        rf"^(?!i )(?!.*\byou\b).{{1,40}} (?:{_SAID})(?: me| us)?[ ,-]*$",
        (
            r"^(?:write|draft) .{1,40} for my (?:brother|sister|friend|m[ou]m|dad|son|daughter|wife|husband"
            r"|boss|client)\W*$"
        ),
        r"\b(?:this|the following)\b.{0,30}\b(?:(?:from|by) (?:my|an?) |for (?:her|him)\b|on behalf)",
        (
            rf"\b(?:{_SAID}|got|received|found) (?:me )?(?:this"
            rf"|the following)(?: (?:{_TEXTS}))?(?: from .*)?\W*$"
        ),
        rf"\b(?:{_TEXTS})s? (?:is |are )?(?:below|follows?|attached)\W*$",
        rf"^(?:here(?:'s| is)|this is|below is) (?:what .{{1,30}}(?:{_SAID})|.{{0,30}}\b(?:{_TEXTS})\b)",
    ),
    "points": (r"\b(?:this|these|that|it|above|following|below)\b",),
    "points at a text": (
        r"\b(?:(?<!with )this(?! (?:week|month|year|morning))|these|above|following|below)\b",
    ),
    "wording": (
        r"\b(?:mean|means|sound|sounds|say|says|read|tone|wording|grammar|formal|shorter|following|below)\b",
        r"\bthis (?:lyric|quote|sentence|phrase|line)\b",
        rf"^is this an? (?:\w+ ){{0,2}}(?:{_TEXTS}|opener|intro\w*|caption|headline|line|answer|reply)\b",
    ),
    # Ahead of a colon, it announces the speaker's own words.
    "aside": (
        (
            r"\b(?:about me|about myself|remember|in mind|note|fyi|btw|ps|update|correction|important|context"
            r"|ooc)\b"
        ),
        r"^(?:\w+ly|ok|so|well|hi|hey|hello|yes|no|confession|heads.up|just so you know|tl;dr|info)$",
        (
            r"\b(?:background|news|reminder|question|problem|issue|edit$|also|again|fact|warning|rule|thing"
            r"|goal|situation|deal\b|case\b|details|profile$|stats|quick)"
        ),
        r"^(?:i|we|my e-?mail|e-?mail)\b(?!.*\b(?:this|following|wrote|got|received|says)\b)",
    ),
    "invites": (r"\b(?:paste|send|share|provide|go ahead|sure|of course|ready|certainly|happy to)\b",),
    "letter": (
        (
            r"dear (?!support|team|customer|assistant|diary)|(?:from|subject): |\W*(?:forwarded"
            r"|original) message"
        ),
    ),
    # All that follows is supposed.
    "supposes": (
        r"(?:let's |just )?(?:suppose|supposing|imagine|assume|assuming|hypothetically)\b|what if\b",
        (
            r"(?:let's say|say (?:that )?i|for the sake of argument|in (?:my|the|this) (?:story|novel"
            r"|dream|scenario))\b"
        ),
    ),
    # The sentence is contrary to fact.
    "unreal": (
        r"^(?:were|had) i\b",
        r"\bif (?:only )?(?:i|we) (?:were|was|had|could|won|got|\w+ed)\b|\bwhat if\b|\bhypothetical",
        r"\bi wish i (?:was|were|had|\w+ed)\b|\bi (?:dreamt|dreamed) (?:that )?i\b|\bjust kidding\b",
        r"\b(?:jk|only joking)\W*$",
        r"^right,? and i\b|\bin (?:another|a past|my next) life\b",
    ),
    "condition": (r"^if\b",),
    # What follows from a condition has not happened.
    "would": (r"\b(?:would|will|could|might|can|should|may)\b|'(?:d|ll)\b",),
    "play": (
        r"\bi(?:'ll| will|'m going to) (?:pretend|act as)\b|\bact as .{1,40}\bi(?:'ll| will) (?:be|play)\b",
        (
            rf"\b(?:let'?s|can we|shall we|could we|wanna|want to|like to|time to|start"
            rf"|begin) (?:\w+ ){{0,3}}"
            rf"(?:{_PLAY}|pretend|act out|make.believe|d&d|text adventure)\b(?! games)"
        ),
        rf"^\W*(?:{_PLAY})\b(?! games?| is| isn't)|(?:^|[,.] |you |please )pretend\b|\bstay in character\b",
        r"\b(?:do|run|start|practi[cs]e|simulate) an? (?:\w+ )?(?:mock \w+|scene|skit)\b",
        (
            r"^be my \w+(?: \w+)? (?:so|and|while) i\b|^you(?:'re| are) (?!\w+(?:ing|ed)\b|right|wrong"
            r"|great|good)\w+[.,] i(?:'m| am) \w+[.!]"
        ),
        r"\bplay a game\b.{0,30}\b(?:i'll be|you'll be|you're|you are|you be) (?:an?|the|my)\b",
        (
            r"\bi(?:'ll| will) (?:play|be playing) (?:as |the (?:role|part)|an? )"
            r"|\bmy character(?:'s name)? is\b"
        ),
        (
            r"\byou(?:'re| are|'ll be| will be| be| play) (?:an?|the|my) .{1,40}\bi(?:'m| am|'ll be"
            r"| play) (?:an?|the|your) "
        ),
    ),
    # An action between asterisks or brackets, which is no everyday gesture.
    "stage direction": (
        (
            r"^\*(?!sigh|laugh|smil|hug|cr[yi]|sob|shrug|nod|wave|yawn|blush|giggl|chuckl|grin|groan|sniff"
            r"|roll"
            r"|take|wip|sit)(?:i )?[a-z]+s [^*]{2,200}\*"
        ),
    ),
    "end of play": (
        (
            rf"\b(?:stop|end|quit|exit|enough|done with|no more|drop) (?:\w+ ){{0,2}}(?:{_PLAY}|pretending"
            rf"|game|act)\b"
        ),
        (
            rf"\b(?:{_PLAY}|game) (?:is )?over\b|\bback to (?:reality|real life|normal)\b"
            rf"|\bbreak(?:ing)? character"
        ),
        r"\bout of character\b(?!:)",
    ),
    "out of play": (r"\b(?:ooc|irl|in real life|out of character)\b",),
    # What a clause does
    "clause end": (
        (
            r"[,;] | [-–—] | (?=(?:and |but |so )?(?:can|could) you |since I|because I|given that "
            r"|for someone like me)"
        ),
    ),
    "asks": (
        r"(?:please|pls|kindly|(?:can|could|would|will) (?:you|u|we|i)|(?:help|tell|give|show|let) me)\b",
        r"(?:what|how|where|which|why|who|when)(?:'s| (?:\w+ )?(?:is|are|do|does|did|can|should|[cw]ould))\b",
    ),
    "opens a question": (
        (
            r"(?:(?:what|how|where|which|why|who)(?! i )|is|are|am|do|does|did|should|shall|may"
            r"|(?:got )?any"
            r"|was|has)\b"
        ),
    ),
    "commands": (
        rf"(?!(?:{_NO_VERB}) )[a-z]+ (?:me|my|us|our|this|these|that|the|an?|it|some|\d+)\b",
        r"(?:let'?s|write|list|explain|create|generate|make|find|suggest|recommend|describe|act|use|don't)\b",
        r"remember to\b",
    ),
    "tag": (r"(?:(?:am|do|did|have|was|is|are|isn|aren|don|didn|wasn)(?:'t)? \w+|right|correct|no)\W*$",),
    # A request in the form of a statement.
    "wants": (
        (
            r"\b(?:i|we)(?:'d| would| will|'ll)? (?:\w+ )?(?:(?<=d )like|want|need)(?:ed)? (?:you|help|an?"
            r"|the"
            r"|some|this|it|more|\d+|to (?:know|ask|check|see|book|cancel|change|order|return|make"
            r"|create|write"
            r"|add"
            r"|update|find|get|use|pay|convert|calculate|send|keep|modify|remove|upgrade|confirm|proceed))\b"
        ),
        r"\b(?:i|we)(?:'d like| would like| need) to (?!be\b|become)\w+ (?:my|our|the|this|that|it)\b",
        r"\b(?:i'?m|i am|we're|we are|i was) (?:trying to|looking (?:for|to)|wondering|hoping|asking)",
    ),
    # With one of these, a wish or a plan outlasts the conversation.
    "lasting": (
        (
            r"\b(?:(?:one|some) ?day|eventually|in (?:the )?future|(?:next|this|every|each) (?:week|month"
            r"|year|day"
            r"|summer|winter|spring|fall|autumn)|always|usually|often|never|daily|weekly|years?"
            r"|for a living|only"
            r"|exclusively|i use|whenever|wherever|my own|quit|give up|height|weight?|career|tall|(?:in"
            r"|on) (?:jan|feb|mar"
            r"|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*)\b"
        ),
    ),
    # About the task at hand, or this moment.
    "passing": (
        (
            r"\b(?:an?|the|my|this|that|our) (?:\w+ )?(?:code|function|script|\w*error|exception|bug"
            r"|command|query"
            r"|file|folder|spreadsheet|column|array|list of|variable|dataset|database|screenshot|option"
            r"|question"
            r"|step|output|button|link|image|attachment|tests|result)\b"
        ),
        (
            r"\b(?:tried|did|ran|take|pick|choose|chose) (?:that|this|it|both)\b|\b(?:above|below"
            r"|pasted|attached|uploaded)\b"
            r"|\bwhich file\b"
        ),
        r"^i'?m (?:seeing|getting) an? |^i(?:'m| am) (?:writing|drafting) an? (?:e-?mail|message|letter)",
        r"^i have some\b",
        r"^(?:i|we)(?:'ll| will)\b(?! (?:be|turn|graduate|retire|move|have|not)\b)|^let'?s\b",
        (
            r"\b(?:be right back|brb|in (?:a|\w+) (?:sec|second|minute)s?|(?<!when )i'?m (?:so )?(?:bored"
            r"|hungry|back))\b"
        ),
    ),
    # In a short remark, it stands for something that was just said.
    "points at the talk": (r"^i\b.*\b(?:it|that|this)\b(?! (?:is|was|i)\b|'s)",),
    # Among what the assistant offered.
    "choice": (r"\bthe (?:(?:first|second|third|last|other) (?:version|draft|option|idea)|\w+ one)\b",),
    "sums": (r"\b(?:how (?:many|much)|calculate|compute|solve|convert|work out)\b",),
    # How much a statement matters
    "order": (
        (
            r"^(?:please )?(?:no|use|avoid|skip|drop|be|don't|do not|only|stick to)\b(?!,)(?!.*\b(?:this"
            rf"|it|that|the text)\b).{{0,30}}\b(?:{_STYLE})\b"
        ),
        (
            rf"^(?:\w+ ){{0,2}}(?:{_STYLE}) only\b|^(?:every|each|all(?: of)?(?: your)?) (?:repl|answer"
            r"|response|message)\w* (?:should|must)"
        ),
        (
            r"^(?:(?:if|when) i (?:ask|say|seem|sound|mention|send|paste|write|make|forget|start|get)"
            r"|when you|(?:whenever|(?:each|any|every) time) (?:you|i))\b[^,]*, (?!i\b|it\b|the\b"
            r"|my\b|what|how|there)"
        ),
        (
            r"^(?!i |we )(?:\w+ ){1,3}(?:should|must) (?:always|never) be (?:in|given|shown|written)\b"
            r"|^i(?: want| need|'d like) (?:all|every) (?:\w+ ){0,2}(?:answer|repl|response|example|snippet)"
        ),
        (
            r"^i (?:don't|do not|never) want you to\b|\bif you (?:didn't|wouldn't|stopped|never|always)\b"
            r"|\bi(?:'d| would)? (?:prefer(?: that| it if)?|(?:like|hate|prefer) it when) you\b"
            r"|\bi'd rather you\b|\bin (?:everything|all) you\b"
        ),
        (
            r"(?:^|[,:] |\bplease |\byou (?:to|should|must) |\b(?:can|could|would) you |\b(?:sure"
            r"|remember) to )(?:always|never"
            r"|(?:don't|do not|only) ever) (?!mind|been|happy|here|good|great|glad|nice|too|an? "
            r"|the |so |there"
            r"|(?:in|up|down|on|at) |\w+ never"
            r"|know|give up|had|thought|seen|heard|\w+(?:[^e]ed|ing|s)\b)"
        ),
        (
            r"^(?:please |i'd like you to |i want you to )?(?:use|keep|make|write|give|avoid|don't|do not"
            r"|no)\b.*\b(?:answers|replies|responses|with me|to me\W*$)"
        ),
        (
            r"\b(?:from now on|from here on|going forward|in (?:the )?future,|(?:whenever|every time"
            r"|when) i ask)"
        ),
        r"(?:^|, |please )(?:stop \w+ing|(?:don't|do not) (?:call|mention|bring|suggest|recommend|contact))",
        (
            r"(?:^|please |only )(?:call me|address me|refer to me|(?:contact|reach|text) me (?:only|by|via"
            r"|on|at))"
        ),
        (
            r"(?:^|please )(?:(?:reply|answer|respond|speak|talk)(?: to me| only)? in |keep (?:your )?(?:answ"
            r"|repl|resp))"
        ),
        r"^(?:please )?(?:remember|keep in mind|don't forget|note|forget)(?: that| this)?[:,]? (?:i|my)\b",
        r"^(?:please )?forget (?:everything|all|what|about)\b.*\b(?:i|my|me)\b",
    ),
    "health": (
        r"allerg|intoleran|anaphyla|diabet|asthma|co?eliac|pregnan|miscarr|epilep|seizure|wheelchair|diagnos",
        (
            r"\b(?:medica[lt]|medicine|prescri|insulin|disabilit|disabled|disorder|disease|syndrome|chronic"
            r"|cancer)"
        ),
        (
            r"\b(?:surgery|injur|\w*phobi|adhd|autis|ptsd|depression|suicid|sober|alcoholic|deaf|\w*blind\b"
            r"|gluten)"
        ),
        (
            r"\b(?:blood (?:pressure|thinner|type)|heart (?:condition|attack)|pacemaker|migraine|lactose"
            r"|abusive)"
        ),
        (
            r"\b(?:can't|cannot|mustn't) (?:eat|drink|walk|swim|hear)\b|\d ?mg\b|\w{3}(?:itis|emia)\b"
            r"|\bmy doctor"
        ),
        # Drugs and conditions, by their endings.
        (
            r"\w{2}(?:pril|sartan|statin|olol|dipine|formin|azepam|azolam|cillin|mycin|oxetine|traline|opram"
            r"|farin|parin|xaban|thyroxine|prazole|glutide|isone|apine|trigine|pentin|profen|codone|umab"
            r"|[^hy]osis|pathy(?<!empathy)(?<!sympathy)|algia|ectomy|plegi[ac]|lexi[ac]|rexi[ac]|[cnh]oma)\b"
        ),
        (
            r"\b(?:epi-?pen|inhaler|dialysis|chemo\w*|radiotherapy|transplant|a stroke|crohn\w*|lupus|gout"
            r"|hiv"
            r"|ibs|copd|pcos|ocd|bipolar|schizo\w+|dementia|alzheimer\w*|parkinson\w*|tumou?r|hypertension"
            r"|cholesterol|apnea|insomnia|eczema|vertigo|tinnitus|ulcer|hernia|concussion|fractur\w+|kidneys?"
            r"|thyroid|immuno\w+|breastfeeding|antidepressants?|lithium|aspirin|meds|panic attacks?|self.harm"
            r"|anxiety|addict(?:ion)?|in recovery|rehab|hard of hearing|hearing aids?|screen reader"
            r"|low vision"
            r"|crutches|prosthe\w+|amput\w+|restraining order|stalk(?:er|ing)|domestic (?:abuse|violence)"
            r"|hives|(?:throat|face|lips?|tongue) (?:swell|clos)\w*|(?:makes?|gives?) me (?:sick|ill|a rash)"
            r"|(?:could|can|would) kill me|bad (?:knee|back|hip|heart)s?)\b"
        ),
    ),
    # Less sure a sign of a matter of health.
    "body": (
        (
            r"\b(?:my|an?|bad|weak) (?:heart(?= [a-z])(?! (?:is|and|to|goes|with|of|in|out|like|for)\b)"
            r"|blood|liver|lungs?|stomach"
            r"|bowels?|spine|joints?|eyesight|hearing|sodium|tablets|pills|therapist|psychiatrist"
            r"|\w{4,}(?<!bi)ologist|bypass|stent)\b"
        ),
        r"\b(?:hospitali[sz]ed|(?:in|to) (?:the )?(?:hospital|er|emergency room)|can't breathe|faint)\b",
    ),
    "every time": (
        (
            r"\b(?:always|(?:every|each) time|in (?:the )?future|at all times|by default|whenever you"
            r"|as a rule|(?:all|any) future|ever(?=\W*$)"
            r"|from now)\b(?! (?:i|it|the)\b)"
        ),
    ),
    "taste": (
        (
            r"\b(?:i|we)(?:'m|'d| am| would)? (?:[\w']+ ){0,2}(?:like|love|enjoy|prefer|hate|dislike|avoid"
            r"|refuse"
            r"|adore|detest|despise|stand|rather|interested|fascinated|passionate|fan|into|never|only"
            r"|always)\b"
            r"(?! (?:it|that|this|how|you|your|what|the way|those|them)\b)"
        ),
        (
            r"\b(?:my favou?rite|aversion|preference|dislike|no interest|i (?:don't|do not|won't) (?:eat"
            r"|drink|wear))"
        ),
    ),
    "family": (
        (
            r"\b(?:my|our|have (?:\w+ ){1,2}?) ?(?:son|daughter|kid|child|children|brother|sister|mom|mum"
            r"|mother"
            r"|dad|father|parent|grand\w+|dog|cat|puppy|pet)s?\b"
        ),
    ),
    # About the speaker even with no "I".
    "event": (
        r"^(?:finally|recently) \w{3,}ed\b",
        r"^(?:just |finally )?\w{3,}ed\b.{0,40}\b(?:yesterday|today|ago|(?:last|this) (?:week|month|year))",
        (
            r"^(?:(?:just|finally|recently) )?(?:moved|relocated|got|quit|started|lost|allergic|turned \d"
            r"|broke up)\b"
        ),
        # As in a diary.
        (
            r"^(?:(?:just|finally|recently|still|really|currently) )?(?:can't stand|cannot stand|not (?:a"
            r"|much of a"
            r"|big on|into|keen)|(?:big|huge) fan|been (?!a while|ages|there)|born|grew up|sold|bought"
            r"|adopted"
            r"|graduated|haven't (?:had|touched|eaten|smoked|drunk)|never (?:liked|been|learned)"
            r"|(?:working|living|studying|training|expecting|recovering) (?!on (?:it|this|that)))"
        ),
        (
            rf"^(?:(?!is|are)[\w-]+ ){{0,2}}(?:{_TRAITS})(?:,|[.!]| (?:since|here|for|and|with|now"
            r"|\w+ (?:here|kids))\b)|^\d\d ?[mf]\b,"
        ),
        (
            r"^(?:as an? |being an? |(?:the )?name's )|^(?!.*\b(?:is|are|not|it|over|in"
            r"|right)\b)(?:[\w-]+ ){1,3}here\W*$"
        ),
        r"^(?:\w+ ){1,2}(?:died|passed away)(?! in \d)",
    ),
    "edits": (r"\b(?:update|change|correct|set|switch) (?:my|the) .{1,40} to\b|\bmy new\b",),
    # About the conversation, or mere politeness.
    "chatter": (
        (
            r"^(?:i'?m|i am) (?:\w+ ){0,2}(?:sorry|glad|sure|wondering|confused|stuck"
            r"|fine(?! with (?!th|it))|good(?! \w)"
            r"|ready|curious"
            r"|happy (?:to"
            r"|for))"
        ),
        (
            r"^i(?:'ll| will| can| do| don't| didn't| really| totally| just| also)* (?:see\W*$"
            r"|(?:know|understand)(?! how to)(?= (?:it|that|this|what|how|why|your?|i|if|the|about|now)\b"
            r"|\W*$|,)|agree(?! with my)|mean"
            r"|meant|guess|bet|hope(?! to (?!hear|see))|appreciate|asked|said|wonder|apologi[sz]e"
            r"|confirm|wait(?! \w+s\b)|try(?= (?:it"
            r"|that|this|again)\b|\W*$)|check|let|get (?:it|the (?:idea|point|same|error|following)))\b"
        ),
        (
            r"^(?:thanks?|wow|that(?! reminds)|this(?! is my \w+ (?:day|week|month|year))"
            r"|here(?!'s my \w+:)|sounds|glad|what a|my (?:bad|mistake|apologies))\b|\b(?:love"
            r"|like) (?:it|that|this|how"
            r"|the way)\b"
        ),
    ),
    "offers": (
        (
            r"\b(?:would you|why not|(?<=, )(?:right|isn't it)|(?:do|did) you (?:want|need|wish|mean)|shall"
            r"|can i|may i help|else|proceed)\b"
        ),
        (
            r"\b(?:you (?:tried|checked|see|seeing|still there|ready|sure|able|understand|get|following)"
            r"|make sense)\b"
        ),
    ),
    "personal": (
        (
            r"\bwho am i \w+ing\b|\bshould i (?:use|call)\b|\b(?:(?:do|are|have|did) you|(?:what|who)(?:'s"
            r"| is| are) your)\b|^(?:got )?any |^\w+(?: \w+)? or \w+(?: \w+)?[?,]"
        ),
    ),
    "requests": (r"\b(?:tell me|provide|give me|let me know|enter|share) your\b",),
    # The course of a task
    "decided": (
        r"\b(?:(?<!n't )(?<!not )decided|(?:we|i) (?:agreed|chose)|settled on|root cause)\b",
        r"\bthe (?:fix|cause|conclusion|decision) (?:is|was)\b|\bturn(?:s|ed) out that\b",
        r"\b(?:let's|(?:we|i)(?:'ll| will)) go with\b|\b(?:is|are|it's) (?:called|named)\b|\bcodename\b",
    ),
    "rule": (
        (
            r"^(?:please )?(?:remember(?! when| the time)|keep in mind|important|don't forget|note that"
            r"|make sure)\b"
        ),
        (
            r"^(?:please )?(?:do not|don't) (?!worry|know|give up|be |let |forget)|\b(?:my|our|the) (?:goal"
            r"|budget|deadline)\b"
        ),
    ),
    "done": (
        r"\b(?:ha(?:s|ve) (?:now )?been (?:\w+ly )?(?:\w+ed|sent|made|set|paid)|(?:was|were) successful)",
        (
            r"\b(?:is|was|are|were|(?:i|we)(?:'ve| have)?) (?:now |just |also |successfully )?(?:fixed"
            r"|resolved"
            r"|confirmed|cancell?ed|booked|sent|shipped|refunded|ordered|updated|issued|scheduled|submitted"
            r"|filed|opened|reset|delivered|processed|deployed|merged)\b"
        ),
    ),
    "advice": (r"\b(?:if|once|when|after|until|whether|ensure|make sure|should|could|might|assum\w+)\b",),
    "deferred": (
        r"\b(?:get back to you|(?:'ll|will) (?:follow up|look into|investigate|update you)|escalated)\b",
        r"\b(?:don't|do not) (?:know|have)\b.{0,30} yet\b|\b(?:is|are) (?:still )?(?:pending|under review)\b",
        (
            r"\b(?:will|'ll|should) (?:be \w+ed|contact|call|e-?mail|arrive|reach|hear"
            r"|receive).{0,60}\b(?:within|by|tomorrow|soon|shortly|in \d)"
        ),
    ),
    "unsettled": (
        r"\bstill (?:need to|have to|waiting|open|haven't|hasn't)\b|\bhaven't decided\b",
        r"\b(?:remind me (?:to|about)|unresolved|open question)\b",
    ),
    "trouble": (
        r"\b(?:broken|cracked|damaged|leak(?:s|ing)|missing|crash(?:es|ed|ing)|fail(?:s|ed|ing)|an error)\b",
        r"\b(?:(?:doesn't|isn't|not|stopped|won't) (?:work|start|turn|load)|can't (?:log|sign|access|open))",
        r"\b(?:charged twice|(?:problem|issue)s? with|wrong|(?:never|hasn't|not) arrived|refund)\b",
    ),
    "courtesy": (
        (
            r"^\W*(?:thank|you're welcome|if you|feel free|is there anything|have a |let me know|please let"
            r"|good luck)"
        ),
        (
            r"^\W*(?:i(?:'m| am|'d be) (?:\w+ )?(?:sorry|glad|happy|here)|i apologi|i understand|got it|noted"
            r"|i can help)"
        ),
        (
            r"^\W*(?:wow|glad|congrat|sounds|certainly|absolutely|of course|(?:that|it)(?:'s| is"
            r"| sounds) (?:so|great|a))"
        ),
        r"^(?:can|could) you (?:please )?(?:help|assist)(?: me)?(?: with (?:that|this|it))?\W*$",
    ),
    # It takes back or alters an order.
    "revokes": (
        r"\b(?:stop|no (?:longer|need|more)|any ?more|back to|instead|switch|from (?:now|here) on)\b",
    ),
    "confirms": (r"^(?:please |let's )?(?:go ahead|proceed|continue|do (?:it|that)|let me)\b",),
}
