"""What counts as a secret, and that none reaches a note or a summarizer."""

import json
import random

import pytest

from memory_store import Policy
from memory_store.language.secrets import redact_answer, redact_secrets
from tests.notes.helpers import reply, say, texts, with_llm
from tests.support.chat import assistant, rounds, user, words
from tests.support.llm import ScriptedLLM

# Each secret stands between « and ».
SECRETS = [
    "My card is «4111 1111 1111 1111». Thanks",
    "Use «5500-0055-5555-5559», 12/27, «123».",
    "«4111.1111.1111.1111» cvv «123»",
    "amex «3782 822463 10005», security code is «1234»",
    "卡号«６２２２０２１２３４５６７８９０１２８»，密码«886622»",
    "The card for the hotel booking is «4111111111111111», and for the order: «4111 1111 1111 1111».",
    "pay 20 «4111111111111111» now",
    "My password is «Hunter2!x9». I live in Leeds.",
    "my password is «sunshine» and my name is Bo",
    "The password for my work account is «tr0ub4dor&3»",
    "My passphrase is «correct horse battery staple».",
    'the wifi password is "«open sesame»"',
    "I changed my password from «abc123» to «xyz789».",
    "«Hunter2!» is my password",
    "My password for Gmail, in case you need it, is «Zebra#991»",
    "my bank password happens to be «Maple!2020», and my pass is «qwer1234»",
    "我的證件號碼是«F131104093»",
    "login bob, pw «s3cr3t99»",
    "My password, if you need it, is «Abc12345»; the door code is «4821»",
    "my OpenAI key is «abcd1234efgh5678ijkl9012», 背面三位是«123»",
    "DB_PASSWORD=«swordfish»",
    "My PIN is «4821», and my pin code: «1 2 3 4»",
    "我的密码是«abc123»，请帮我登录",
    "我把密碼改成了«Qwe!2345»。",
    "密码是«芝麻开门»",
    "My API key is «sk-proj-Ab12Cd34Ef56Gh78Ij90Kl12».",
    "api_key = '«9f8e7d6c5b4a39281706»'",
    "Authorization: Bearer «abcDEF123456789xyz»",
    "«-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA1234567890\nAb==\n-----END RSA PRIVATE KEY-----» ok",
    "postgres://app:«p@ss»@db.example.com/x",
    "https://example.com/a?access_token=«a1b2c3d4e5f6»&page=2",
    "我的身份证号是«110101199003077758»。",
    "张三 «11010519491231002X»",
    "It is «123-45-6789», or SSN «123456789»",
    "My passport number is «E12345678» and my national insurance number is «QQ 12 34 56 C».",
    "La contraseña del portal es «Mateo2019!»",
    "MI CONTRASEÑA ES «girasol»; el PIN de la tarjeta es «4821»",
    "La clave del wifi es «girasol».",
    "Das Passwort für das Kundenportal lautet «Sommer2024».",
    "Mein Portalpasswort habe ich gestern auf «Käfer#77x» geändert",
    "Le mot de passe de l'espace client, c'est «Chloe@2021», merci",
    "La password dell'area clienti è «Giulia1987»",
    "A senha lá do aplicativo agora ficou «Pedro2020», tá?",
    "«Mateo2019» es mi contraseña. Ich benutze «Sommer2024» als Passwort",
    "Mi contraseña nueva es «girasol7». Minha senha atual é «482139»",
    "Le mot de passe, c'est «tournesol». Mon code PIN est le «4821»",
    "Troquei a senha para «12345678». Ich habe mein Kennwort auf «Hund_123» geändert",
    "Mein Passwort ist «Käfer». Mi contraseña es «cariño»",
    "Пароль от почты теперь «Zima2023»",
    "Kata sandi akun saya «Budi1990»",
    "Meu CPF: «390.533.447-05», e o dele «390.533.447-05». Sono «RCCMNL83S18D969H»",
    "Meine Reisepassnummer ist «C0123456»",
    "用«lin_api_" + "sv8Kq2Lm9Xw4Rt7Yp1Zc6Nb3Hd5Jf0Ga8Ue2Io4T»吧 \ud800",
]
HARMLESS = [
    "my password is not working",
    "My password is incorrect. The password was reset. My password is too short!",
    "I forgot my password, and need a password to continue.",
    "我的密码是错的，密码忘了怎么办？密码是多少？密码至少8位",
    "The password is case-sensitive and must be 8-20 characters.",
    "重置密码的工单号是A12345. I lost my passport 2024-03-05",
    "My password fails for bo_77@example.com, see https://example.com/a?x=1&y=2abc",
    "Hash the password with sha256, pbkdf2 or argon2id, then base64. Reset the password of mia_li_3668",
    "Olvidé mi contraseña y mi pedido es A-12345. Tengo un iPhone15.",
    "Mein Passwort ist zu kurz. Le mot de passe est trop court. Mi contraseña es muy débil",
    "La clave es la constancia. Ich habe das Passwort seit 2024. Minha senha está errada",
    "I forgot my password on my iPhone15 yesterday",
    "password = request.form['password']",
    "Order number 4111111111111111, 订单号：4111111111111111",
    "Call +86 138 0013 8000 or 555-123-4567 about ZFA04Y",
    "41111111-1111-1111-8111-111111111abc at 0a4e75b3285c43cf10598682b0b071e1639aaaaa",
    "Pay with credit_card_4421486 or gift_card_4111111111111111",
    "It is 0.4111111111111111, on pin 13, and my passport expires in 2027",
    '{"max_tokens": 100000000, "next_page_token": "a1b2c3d4e5", "order_id": 4111111111111111}',
]


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_goes_and_the_rest_stays_also_in_json(marked):
    text = marked.replace("«", "").replace("»", "")
    clean = "[redacted]".join(part.rpartition("»")[2] for part in marked.split("«"))
    assert redact_secrets(text) == redact_secrets(clean) == clean
    nested = json.dumps({"result": json.dumps([text])})
    assert json.loads(json.loads(redact_secrets(nested))["result"]) == [clean]


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_resembles_a_secret_stays(text):
    assert redact_secrets(text) == text


def test_keys_label_secrets_in_json():
    given = '{"newPassword": "blue", "cvv": 123, "card": 4111111111111111, "price": 19.90}'
    clean = '{"newPassword": "[redacted]", "cvv": "[redacted]", "card": "[redacted]", "price": 19.90}'
    assert redact_secrets(given) == clean


def test_json_stays_valid_whatever_it_holds():
    rng = random.Random(1)
    pieces = [*" ".join(SECRETS).replace("«", "").replace("»", "").split(), '"', "\\", "\ud800"]
    for _ in range(300):
        given = {rng.choice(pieces): " ".join(rng.sample(pieces, 6)), "pin": rng.uniform(-9999, 9999)}
        assert len(json.loads(redact_secrets(json.dumps(given)))) == len(given)


@pytest.mark.parametrize(
    ("question", "answer", "clean"),
    [
        ("What is your password?", "sunshine", "[redacted]"),
        ("Please enter your 4-digit PIN.", "Sure, it's 4821", "Sure, it's [redacted]"),
        ("Can I have your email and password?", "a@b.com / Hunter2!", "a@b.com / [redacted]"),
        ("请提供您的支付密码。", "好的，886622", "好的，[redacted]"),
        ("¿Me indica su contraseña?", "Claro, Mateo2019", "Claro, [redacted]"),
        ("What is your password?", "I forgot it", "I forgot it"),
        ("Never share your password. What is your order number?", "88812", "88812"),
        ("Did you reset your password?", "Yes, ticket A-12345", "Yes, ticket A-12345"),
    ],
)
def test_a_bare_answer_is_a_secret_if_one_was_asked_for(question, answer, clean):
    assert redact_answer(answer, question) == clean


@pytest.mark.parametrize("by_llm", [False, True])
async def test_no_secret_reaches_a_note_or_a_request(connect, start_worker, by_llm):
    memory = await connect(policy=Policy(max_rounds=2, keep_rounds=1))
    long = "".join(f"{words(40)} 4111 1111 1111 1111. " for _ in range(20))
    with ScriptedLLM(default=reply()) as llm:
        await start_worker(**with_llm(llm, llm_window=2048) if by_llm else {})
        await memory.add_note("Her password is Tulip77x.", user_id="u")
        asking = [user("I live in Leeds. My password is Hunter2!x9."), assistant("What is your PIN?")]
        await say(memory, asking, until="profiled", user_id="u", importance=2)
        await say(memory, [user("48213"), assistant("OK."), user(long), *rounds(4)], until="profiled")
    notes = await texts(memory, session_id="s", history=True) + await texts(memory, user_id="u")
    assert "Her password is [redacted]." in notes
    seen = str(notes) + str(llm.requests)
    assert "Leeds" in seen
    assert [secret for secret in ("Hunter2", "48213", "1111 ", "Tulip77x") if secret in seen] == []
    assert "Hunter2" in str(await memory.history("s"))
