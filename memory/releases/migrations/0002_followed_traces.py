from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("releases", "0001_initial")]

    operations = [migrations.RenameField("candidate", "followed_trace", "followed_traces")]
