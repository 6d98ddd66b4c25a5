"""What all console pages share: the view context, decorators, forms, labels, template tags and HTML rendering."""
