description: "Control: a head of the size of nested_beliefs' predicts the next observation."
good: auxiliary_control
adversary: auxiliary_control
control: true
