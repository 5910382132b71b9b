"""Queries whose best answer depends on who asks, and others on like subjects. A model wrote them."""

_PERSONAL = """
Play something I like. | What should I put on for the drive? | What should I cook tonight?
Where do I live? | Recommend a book for the holidays | Any ideas for the weekend? | What's my sister called?
Pick a film for us | Suggest a wine to go with dinner | Which hotel did we settle on?
Remind me what the doctor said | Where did we leave off? | What was that tool you mentioned?
Order the usual | When is my appointment? | Plan a day out in Lisbon | What did you tell me about the roof?
Find me a good place for lunch | Any tips for my interview? | How much did I pay for the bike?
What do you know about me? | Who is my dentist? | Which laptop should I buy?
What present could I get for Mum? | Is this safe for me to eat? | Book me a seat
What are some good podcasts to try? | What was the name of that cafe again? | Has my refund gone through?
Give me a workout for tomorrow | Help me choose a new phone | What did we decide? | Any snack suggestions?
Can you go over the steps from last time? | Where should we go on holiday? | what was the code again
放点我喜欢的音乐 | 今晚吃什么好？ | 我住在哪里？ | 推荐一本书吧 | 周末有什么好去处？ | 我妹妹叫什么？
我们上次聊到哪了？ | 你之前说的那个工具叫什么？ | 照老样子来一份 | 我的预约是几点？ | 帮我规划一下杭州一日游
推荐一家餐厅 | 我该买哪款电脑？ | 给妈妈送什么礼物好？ | 这个我能吃吗？ | 我的退款到账了吗？
上次定的是哪家酒店？ | 有什么电影推荐？ | 我那辆车花了多少钱？ | 你还记得医生怎么说的吗？
假期去哪儿玩比较好？ | 我对什么过敏？ | ¿Dónde vivo? | Recomiéndame un restaurante
¿Qué te dije de mi trabajo? | ¿Qué debería cocinar hoy? | Comment s'appelle mon chien ?
Conseille-moi un film | Qu'avions-nous décidé ? | Wann ist mein Termin? | Was soll ich heute kochen?
Was hast du mir letztes Mal empfohlen? | Qual é o meu endereço? | Me indica uma série | Где я работаю?
Посоветуй мне книгу | О чём мы говорили в прошлый раз? | 私の誕生日はいつ？ | おすすめの映画は？
前に何を決めましたか？ | 내 주문 번호가 뭐였지? | 저녁 메뉴 추천해 줘 | मेरी बहन का नाम क्या है?
ما هو عنواني؟ | اقترح لي مطعما | Siapa nama kucing saya? | Cosa mi consigli per cena?
Benim randevum ne zaman? | 我上周说的那件事怎么样了？ | 我老婆的生日是哪天？ | 我在哪家公司上班？
我家的猫叫什么名字？ | 我之前订的航班是几点的？ | 我的订单号是多少？ | 帮我挑一双跑鞋 | 给我推荐几首歌
明天穿什么合适？ | 有没有适合我的运动？ | 我们当时为什么选这个方案？ | 你建议我怎么做来着？
晚饭有什么建议？ | 我每个月房租多少？ | 我一共去过几次日本？ | 帮我想想生日怎么过 | 有什么好看的剧？
我是什么时候搬家的？ | Put on some music I'd enjoy. | Make me a shopping list.
Suggest something for breakfast. | Show me my last order. | Choose a restaurant for me.
Recap what we covered. | Continue with the plan we made. | Find something for me to watch.
Tell me my booking number. | Plan my week. | ¿Cómo se llama mi hija? | ¿Cuándo es mi cita?
Pon música que me guste | Où est-ce que j'habite ? | Que me conseilles-tu pour ce soir ? | Wo wohne ich?
Empfiehl mir ein Buch | O que eu te contei ontem? | Как зовут мою собаку? | Что мне приготовить на ужин?
私の住所はどこでしたっけ？ | 今夜は何を食べようかな？ | 내가 좋아하는 음식이 뭐지? | मुझे कोई फिल्म सुझाओ
Dove abito? | Rekomendasikan film untuk saya
"""
_GENERAL = """
Who composed the Four Seasons? | How is wine fermented? | What is a novella? | When was Lisbon founded?
How does a laptop battery work? | What do dentists study? | Who directed Casablanca? | What is gluten?
How many players are on a rugby team? | Explain how hotels are rated | What does a carburettor do?
How do I compute a median? | Can you explain what a podcast is? | Why do muscles get sore? | Define refund
《四季》是谁作曲的？ | 葡萄酒是怎么发酵的？ | 杭州是哪个省的省会？ | 电脑的内存有什么作用？
什么是过敏反应？ | 解释一下什么是复利 | 写一个快速排序 | 电影是谁发明的？ | 光合作用的过程是怎样的？
请介绍一下唐朝的历史 | ¿Cuál es la capital de Kenia? | ¿Cómo funciona un imán? | Explica la fotosíntesis
¿Quién escribió el Quijote? | Qui a inventé la radio ? | Pourquoi la mer est-elle salée ?
Qu'est-ce qu'un atome ? | Wie hoch ist der Ätna? | Was ist eine Primzahl? | Warum donnert es?
Qual é o maior planeta? | Como se forma a chuva? | Где находится Байкал? | Что такое инфляция?
Почему трава зелёная? | 富士山の高さは？ | 虹はなぜできるの？ | 光の速さを教えて | 한글은 누가 만들었어?
블랙홀이 뭐야? | भारत की राजधानी क्या है? | ما هي عاصمة كندا؟ | كيف تتكون الغيوم؟ | Apa itu gravitasi?
Chi ha dipinto la Gioconda? | Deprem nasıl oluşur? | When did the Berlin Wall come down?
Where was Chopin born? | What did Darwin study on his voyage? | Who discovered penicillin?
Where do camels store water? | How did the Aztecs build their temples?
When does the monsoon start in India? | Do cats see colour? | What happened at Pompeii?
Which country has the most islands? | Why did the dinosaurs die out? | Does honey go bad?
Who was the first person in space? | How deep is the Mariana Trench? | What year did the Titanic sink?
Are whales mammals? | Name five African capitals | Describe the structure of a cell
Summarize the French Revolution | List the planets in order | Tell me about the Bronze Age.
Give an example of a metaphor. | Solve 3x + 4 = 19. | Write a function that checks for primes.
How do you say thank you in Finnish? | How do I convert miles to kilometres? | How do you play backgammon?
What is DNA? | Can you explain photosynthesis to me? | Could you tell me how rainbows form?
Please explain what an algorithm is. | What does GDP stand for? | What are clouds made of?
What is the largest desert? | Which gas do plants absorb? | Is glass a liquid? | Why do we yawn?
Why do we need oxygen? | How many keys does a piano have? | How much does a blue whale weigh?
Who built the Taj Mahal? | How often do solar eclipses happen? | How long does light take to reach Earth?
What did Newton discover? | Where is Timbuktu? | what is the chemical symbol for tin | how does wifi work
why is the sea salty | capital of peru? | who is socrates | Write a short poem about rain.
Tell me a joke about pirates | Translate this into German: the door is open | Compare TCP and UDP
柏林墙是哪一年倒的？ | 肖邦出生在哪里？ | 青霉素是谁发现的？ | 骆驼把水储存在哪里？ | 猫能看到颜色吗？
恐龙为什么灭绝？ | 哪个国家的岛屿最多？ | 蜂蜜会变质吗？ | 马里亚纳海沟有多深？ | 鲸鱼是哺乳动物吗？
说出五个非洲国家的首都 | 描述一下细胞的结构 | 法国大革命的起因是什么？ | 举一个比喻句的例子。
解方程3x+4=19。 | 写一个判断素数的函数。 | 芬兰语的谢谢怎么说？ | 围棋怎么下？ | GDP是什么意思？
云是由什么构成的？ | 世界上最大的沙漠是哪个？ | 人为什么会打哈欠？ | 钢琴有多少个键？ | 蓝鲸有多重？
日食多久发生一次？ | 牛顿发现了什么？ | 锡的化学符号是什么 | 海水为什么是咸的 | 写一首关于雨的诗。
讲个笑话 | 比较一下TCP和UDP | 秘鲁的首都是哪个城市？ | 勾股定理是什么？ | 一光年有多长？ | 水的密度是多少？
给我讲讲青铜时代。
"""

PERSONAL, GENERAL = (
    [query.strip() for line in text.strip().splitlines() for query in line.split("|")]
    for text in (_PERSONAL, _GENERAL)
)
