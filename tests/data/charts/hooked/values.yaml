image: app:1
failing: none
hangs: false
