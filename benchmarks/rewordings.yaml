# Written by a language model, for `python -m benchmarks.claims`. Each reference has a true rewording,
# and errors to plant in it, one at a time, as `kind: [words, their replacement]`.
# The metric was designed with `tuning` in sight. `held_out` was written once it was fixed.
tuning:
  - reference: A man in a red jacket walks into a kitchen. He slices two onions on a wooden board. Then he fries them in a pan. A dog watches from the doorway.
    rewording: Wearing a red jacket, a guy enters the kitchen and cuts up a couple of onions on a board made of wood. Afterwards he cooks them in a frying pan, while a dog looks on from the door.
    errors:
      attribute: [red jacket, blue jacket]
      count: [two onions, five onions]
      object: [A dog, A cat]
      order: [He slices two onions on a wooden board. Then he fries them in a pan, He fries two onions in a pan. Then he slices them on a wooden board]
  - reference: A woman rides a brown horse along a beach. She stops near the water and gets off. Then she feeds the horse an apple.
    rewording: A lady is on horseback at the seaside, on a brown horse. She halts by the water and dismounts. After that, she gives the animal an apple to eat.
    errors:
      attribute: [brown, white]
      object: [an apple, a carrot]
      action: [feeds the horse an apple, brushes the horse]
      place: [along a beach, through a forest]
  - reference: Three children are building a snowman in a garden. A girl puts a hat on its head. The children then throw snowballs at each other.
    rewording: In a garden, three kids make a snowman. One girl places a hat on top of it. Then the kids have a snowball fight.
    errors:
      count: [Three, Two]
      person: [A girl, An old man]
      negation: [puts a hat, does not put a hat]
      addition: [at each other., at each other. A police car arrives.]
  - reference: A mechanic lifts a car with a jack. He removes the front wheel. Then he fits a new tyre and lowers the car.
    rewording: Using a jack, a mechanic raises a vehicle. He takes off the front wheel. Next he puts on a new tyre and lets the vehicle down.
    errors:
      attribute: [front, rear]
      object: [lifts a car, lifts a tractor]
      action: [removes, paints]
      order: [He removes the front wheel. Then he fits a new tyre and lowers the car, He fits a new tyre and lowers the car. Then he removes the front wheel]
  - reference: A boy is playing the guitar on a stage.
    rewording: On stage, a young guitarist performs.
    errors:
      object: [guitar, drums]
      person: [A boy, A woman]
      place: [on a stage, in a bedroom]
      negation: [is playing, is not playing]
  - reference: Crack three eggs into a bowl. Whisk them with milk and salt. Then pour the mixture into a hot pan. Sprinkle cheese on top.
    rewording: Break three eggs into a bowl and beat them together with salt and milk. Next, tip the mixture into a heated pan. Top it with cheese.
    errors:
      count: [three, six]
      object: [cheese, sugar]
      attribute: [hot, cold]
      addition: [on top., on top. Bake it in the oven.]
  - reference: A swimmer stands on a diving board. She jumps and does a flip. Then she enters the pool with a small splash. The crowd applauds.
    rewording: A female diver is standing on the board. She leaps off and somersaults, and then goes into the pool with little splash. The spectators clap.
    errors:
      action: [applauds, boos]
      attribute: [small, huge]
      negation: [and does a flip, but does not flip]
      place: [the pool, the sea]
  - reference: An old man sits on a bench in a park. He reads a newspaper. Then he stands up and walks away with a cane.
    rewording: An elderly man is seated on a park bench, reading the paper. Later he gets up and leaves, using a walking stick.
    errors:
      attribute: [An old man, A young man]
      object: [a newspaper, a map]
      action: [walks away with a cane, rides away on a bicycle]
      order: [He reads a newspaper. Then he stands up and walks away with a cane, He stands up and walks away with a cane. Then he reads a newspaper]
  - reference: A black cat jumps onto a table. It knocks a glass to the floor. A woman comes in and picks up the cat.
    rewording: A black cat leaps up on a table and pushes a glass off onto the floor. A lady enters and lifts the cat up.
    errors:
      attribute: [black, ginger]
      object: [a glass, a book]
      person: [A woman, A man]
      addition: [up the cat., up the cat. She gives it some milk.]
  - reference: Two men are playing tennis on a clay court. The taller man serves the ball. His opponent hits it into the net. They then shake hands.
    rewording: A tennis match between two men takes place on clay. The taller player serves, and the other one returns the ball into the net. Afterwards the two shake hands.
    errors:
      count: [Two men, Four men]
      place: [clay court, grass court]
      action: [shake hands, start to fight]
      object: [playing tennis, playing badminton]
  - reference: A woman is chopping carrots with a large knife.
    rewording: A lady cuts up carrots using a big knife.
    errors:
      object: [carrots, potatoes]
      person: [woman, man]
      attribute: [large, small]
      action: [chopping, peeling]
  - reference: A worker climbs a ladder beside a house. He paints the wall yellow with a roller. Then he climbs down and washes his hands.
    rewording: Next to a house, a workman goes up a ladder. With a roller, he gives the wall a coat of yellow paint. He then comes down and cleans his hands.
    errors:
      attribute: [yellow, green]
      object: [a roller, a spray gun]
      negation: [and washes, and never washes]
      order: [He paints the wall yellow with a roller. Then he climbs down and washes his hands, He climbs down and washes his hands. Then he paints the wall yellow with a roller]
held_out:
  - reference: A baker kneads dough on a floured counter. She shapes it into four loaves. Then she slides them into an oven. A timer rings.
    rewording: On a counter dusted with flour, a baker works the dough and forms four loaves from it. After that she puts the loaves in the oven. A timer goes off.
    errors:
      count: [four, nine]
      object: [an oven, a freezer]
      negation: [A timer rings, No timer rings]
      order: [She shapes it into four loaves. Then she slides them into an oven, She slides it into an oven. Then she shapes it into four loaves]
  - reference: A skier in a green helmet goes down a steep slope. He jumps off a ramp. Then he falls in the snow. Two friends help him up.
    rewording: A man wearing a green helmet skis down a steep hill. He launches from a ramp and afterwards crashes into the snow. A pair of friends get him back on his feet.
    errors:
      attribute: [green, purple]
      count: [Two friends, Six friends]
      action: [falls in the snow, lands safely]
      addition: [him up., him up. A helicopter takes him away.]
  - reference: A girl is washing a puppy in a bathtub.
    rewording: A little dog is being given a bath by a girl.
    errors:
      object: [puppy, kitten]
      person: [girl, boy]
      place: [a bathtub, a river]
      action: [washing, feeding]
  - reference: A teacher writes an equation on a whiteboard. A student raises her hand. Then the teacher answers her question. The class takes notes.
    rewording: An equation is written on the whiteboard by a teacher. One pupil puts up her hand, and then the teacher replies to what she asks. The students write notes.
    errors:
      object: [an equation, a poem]
      action: [takes notes, falls asleep]
      negation: [answers, does not answer]
      order: [A student raises her hand. Then the teacher answers her question, The teacher answers her question. Then a student raises her hand]
  - reference: Peel two apples and cut them into cubes. Melt butter in a saucepan. Add the apples and some cinnamon. Serve with ice cream.
    rewording: Take the skin off two apples and dice them. Heat butter in a saucepan until it melts. Put in the apples along with cinnamon. Dish it up with ice cream.
    errors:
      count: [two, seven]
      object: [cinnamon, garlic]
      action: [Melt, Freeze]
      addition: [ice cream., ice cream. Garnish with mint leaves.]
  - reference: A fisherman stands on a wooden pier at sunset. He casts his line into the lake. Then he reels in a large fish. He throws it back.
    rewording: As the sun goes down, an angler is standing on a pier made of wood. He throws his line out into the lake and then pulls in a big fish. He returns it to the water.
    errors:
      attribute: [large, tiny]
      place: [a wooden pier, a boat]
      action: [throws it back, cooks it]
      object: [fish., boot.]
  - reference: Four musicians are performing in a subway station. A woman plays the violin. A passer-by drops coins into a hat.
    rewording: A group of four plays music in a metro station. There is a female violinist. Someone walking past puts change in a hat.
    errors:
      count: [Four, Two]
      object: [violin, trumpet]
      person: [A woman, A small boy]
      place: [a subway station, a church]
  - reference: A barber combs a customer's hair. He trims it with scissors. Then he shaves the customer's beard. The customer smiles at the mirror.
    rewording: A barber runs a comb through a client's hair and cuts it using scissors. Next he shaves off the client's beard. The client looks in the mirror with a smile.
    errors:
      action: [smiles, frowns]
      object: [scissors, a knife]
      negation: [he shaves, he does not shave]
      order: [He trims it with scissors. Then he shaves the customer's beard, He shaves the customer's beard. Then he trims the hair with scissors]
