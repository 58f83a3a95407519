# Any set in the TU format, for experiment=fgsd. Give one of the two.
name: null # as the collection spells it; with a path, only a label
kind: tu
path: null # a folder or zip file
