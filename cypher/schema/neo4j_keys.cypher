CALL db.propertyKeys()
