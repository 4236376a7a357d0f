MARKUP = "<a href='/x' id='x'>a</a> [b](/x) **c**"
FORMULA = "=1+"
