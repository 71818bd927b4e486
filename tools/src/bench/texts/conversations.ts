// A language model wrote these conversations for this benchmark. Each has over 512 tokens, and its speakers alternate.

export const HELD_OUT_CONVERSATIONS: readonly (readonly string[])[] = [
  [
    "My sourdough keeps coming out dense and a bit gummy. I feed the starter once a day and my kitchen is about 18 degrees. What am I doing wrong?",
    `A dense, gummy loaf usually means that the dough did not ferment for long enough, and at 18 degrees that is very likely. Most recipes assume a room of about 24 degrees, and the yeast works roughly half as fast in yours. Here is what I would check:

1. **The starter.** It should double within eight hours of a feed. If it does not, feed it twice a day for a week and keep it somewhere warmer.
2. **The first rise.** Go by the dough and not by the clock. Wait until it has grown by at least half, wobbles when you shake the bowl, and has bubbles on its sides.
3. **Cooling.** Bread that is cut while warm is always gummy, because the starch has not set. Leave it for two hours.`,
    "I've only been giving it four hours, so that's probably it. Is there a cheap way to keep it warm? I don't want to buy a proofing box.",
    `Yes, there are several. The simplest is to put the bowl in the oven with only the light on, which often holds it at 25 to 28 degrees. Check with a thermometer the first time, since some ovens get much hotter than that, and stick a note on the door so that nobody turns it on.

You can also stand the bowl in a picnic cooler next to a jar of hot water, or mix the dough with warmer water, at about 32 degrees, to give it a head start. If none of that suits you, just let it take longer: ten to twelve hours overnight is normal in a cool kitchen, and the flavour is often better.`,
    "Great. Last thing: the recipe uses 500 g of flour, 350 g of water and 100 g of starter. How do I scale that for a tin that holds 1,400 g of dough?",
    `Your recipe makes 950 g of dough, leaving out the salt. Divide 1,400 by 950 and you get about 1.47, so multiply everything by that: 735 g of flour, 515 g of water and 147 g of starter. Add 15 g of salt, which is two percent of the flour. The rising time stays the same, but a larger loaf needs about ten more minutes in the oven. It is done when the middle reaches 96 degrees.`,
  ],
  [
    "Can you help me write a message to my landlord? The heating has been broken for nine days and he keeps saying that someone will come tomorrow. I want to be firm but I'd like to renew the lease in May.",
    `Here is a draft that is friendly but sets a date:

Dear Mr. Halloran,

I am writing about the boiler in flat 3, which stopped working on 6 January. I know that you have been trying to arrange a repair, but nobody has come yet, and the flat has now been without heating for nine days. Could you please confirm by Thursday when an engineer will visit? In the meantime, I would be grateful if you could lend me two electric heaters.

I have been very happy here, and I hope that we can sort this out quickly.

Kind regards,
Priya`,
    "That's good. Should I mention that I might stop paying rent? A friend told me I'm allowed to.",
    `I would leave that out for now. Whether you may withhold rent depends on where you live, and in many places doing so without following the right procedure puts you in breach of the lease, even when the landlord is at fault. It would also make the conversation about renewal much harder.

A safer course is to keep a record. Save his messages, note the temperature indoors each morning, and keep the receipts for any extra electricity. If Thursday passes with no answer, contact your local housing authority or a tenants' advice service, which can tell you what the rules are. You can then ask for a reduction for the days without heat, and you will have the evidence to support it.`,
    "Okay. He just replied that the part is on back order for three weeks. Is that even plausible? It's an old gas boiler.",
    `It is plausible. Makers stop producing parts ten or fifteen years after a model is withdrawn, and things like control boards and heat exchangers can be hard to find in winter, when demand is highest. But a delay from the supplier does not change his duty to keep the flat warm enough to live in. Ask him which part it is, whether he has tried a reconditioned one, and what he will provide until it arrives. If the boiler is that old, you could also point out that replacing it might take only a few days.`,
  ],
];

export const IMPORTANCE_CONVERSATIONS: readonly (readonly string[])[] = [
  [
    "Why do we get seasons? I always thought it was because the Earth is closer to the Sun in summer, but my daughter says that's wrong.",
    `Your daughter is right. The Earth is actually closest to the Sun in early January, during the northern winter. Seasons come from the tilt of its axis, which is about 23.5 degrees and points the same way all year. When your half of the planet leans towards the Sun, two things happen:

- **The light is more direct.** The same beam is spread over less ground, so each square metre gets more energy.
- **The days are longer.** The ground has more hours to warm up, and fewer to cool down.

That is also why Australia has summer while Europe has winter, which distance could never explain.`,
    "Then why is August hotter than June, if the longest day is in June?",
    `Because land and especially water take time to heat up. Think of a pot on a stove: it keeps getting hotter for as long as more heat goes in than comes out, even after you turn the flame down a little. In July the Sun is slightly weaker than in June, but it still delivers more than the surface loses, so temperatures go on rising. The delay is about four weeks in the middle of a continent, and can be two months on the coast.`,
    "She has to present this at school on Friday. Could you suggest a demonstration, and write a short poem for the end? She's nine.",
    `All she needs is a torch, a sheet of squared paper and an orange on a pencil. First she shines the torch straight down on the paper and draws around the bright patch. Then she tilts the torch and draws around the new patch, which is larger and dimmer. The class can count the squares in each. Finally she carries the orange around a lamp, keeping the pencil pointed at the same corner of the ceiling.

The Earth goes round with a bit of a lean,
Which turns the fields from white to green.
When we tip to the Sun, the days grow long,
And the hedges and gardens are full of song.
When we tip away, it is time for snow,
While summer visits the folk below.

She should practise it once or twice with the curtains closed, so that she knows where to stand and how far away to hold the torch.`,
  ],
  [
    "I have a CSV of orders with the columns customer, date and amount. How do I get each customer's total in Python, largest first?",
    `You can do it with the standard library:

\`\`\`python
import csv
from collections import Counter

totals = Counter()
with open("orders.csv", newline="") as file:
    for row in csv.DictReader(file):
        totals[row["customer"]] += float(row["amount"])

for customer, total in totals.most_common():
    print(f"{customer}: {total:.2f}")
\`\`\`

A \`Counter\` starts every new key at zero, and \`most_common\` sorts the entries by value.`,
    "I get ValueError: could not convert string to float: '1,204.50'. Also some names appear twice with different capitals.",
    `The error comes from the comma that separates the thousands. Remove it before converting, with \`row["amount"].replace(",", "")\`. Since these are sums of money, it is also better to use \`Decimal\` than \`float\`, so that small rounding errors do not build up.

For the names, use \`row["customer"].strip().casefold()\` as the key. That treats "ACME Ltd" and "Acme ltd " as one customer. It will not catch spelling mistakes, so look through the sorted list once to see whether any near duplicates remain.`,
    "Works now, thanks. My manager wants a summary for Monday's meeting. The top three are 41% of revenue, and sales fell 8% since last quarter. What should I say?",
    `Keep it short, and lead with the figure that needs a decision. For example: "Sales were 8% lower than last quarter. Our three largest customers now bring in 41% of revenue, so losing any one of them would hurt. I suggest that we find out whether the fall came from those accounts or from the smaller ones, and I can have that ready by Wednesday."

Before the meeting, compare the quarter with the same one last year. If your business is seasonal, a fall of 8% may be perfectly normal, and somebody is sure to ask.`,
  ],
];
